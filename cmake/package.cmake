include(CMakePackageConfigHelpers)

install(DIRECTORY include/ DESTINATION include)
install(EXPORT cti NAMESPACE cti:: FILE cti-config.cmake DESTINATION lib/cmake/cti)
write_basic_package_version_file(cti-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cti-config-version.cmake DESTINATION lib/cmake/cti)

configure_file(cmake/modulefile.in modulefile @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/modulefile DESTINATION share/modulefiles/cti
        RENAME ${PROJECT_VERSION})

install(FILES README.md CHANGELOG.md DESTINATION share/doc/cti)
# What the pages link to.
install(FILES LICENSE DESTINATION share/doc/cti)
install(FILES include/cti.h DESTINATION share/doc/cti/include)
install(FILES tests/pals/README.md DESTINATION share/doc/cti/tests/pals)
install(DIRECTORY examples DESTINATION share/doc/cti FILES_MATCHING REGEX "examples/[^/]*\\.(c|txt)$"
        REGEX "examples/[^/.]*$" EXCLUDE)
install(FILES LICENSE DESTINATION share/doc/cti RENAME copyright)
include(cmake/notices.cmake)

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME cti-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The cti authors")
set(CPACK_PACKAGE_DESCRIPTION
    "A library that launches or attaches to a parallel job, holds its ranks before
main and starts a tool's daemons on its nodes, and the command cti.")
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/packing.cmake)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS gdb)
include(CPack)
