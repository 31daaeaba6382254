pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf)

# Static by default: the daemon is then one file that runs on any node with our libc, and it starts
# in a fraction of the time.
function(cti_dependency name)
  pkg_check_modules(${name} REQUIRED ${ARGN})
  add_library(cti_${name} INTERFACE)
  target_include_directories(cti_${name} SYSTEM INTERFACE ${${name}_INCLUDE_DIRS})
  target_link_directories(cti_${name} INTERFACE ${${name}_LIBRARY_DIRS})
  set(libraries ${${name}_LIBRARIES})
  if(CTI_STATIC_DEPENDENCIES)
    list(TRANSFORM libraries REPLACE "(.+)" "-l:lib\\1.a")
  endif()
  target_link_libraries(cti_${name} INTERFACE ${libraries})
endfunction()

cti_dependency(archive libarchive)
# Parts of it that we never call name zlib, and the linker wants it before it drops them.
target_link_libraries(cti_archive INTERFACE z)
cti_dependency(json jansson)
cti_dependency(network libevent_core libssl libcrypto)
cti_dependency(ssh libssh2)
target_link_libraries(cti_ssh INTERFACE cti_network z)
