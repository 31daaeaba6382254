include(CMakePackageConfigHelpers)

install(DIRECTORY include/ DESTINATION include)
install(EXPORT cti NAMESPACE cti:: FILE cti-config.cmake DESTINATION lib/cmake/cti)
write_basic_package_version_file(cti-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cti-config-version.cmake DESTINATION lib/cmake/cti)
