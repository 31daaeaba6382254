pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)

# For both ends, and for unit tests.
add_library(gdb_text STATIC mi.c node/mask.c node/transcript.c)
target_link_libraries(gdb_text PUBLIC common)

add_library(gdb_command STATIC cmd_gdb.c debugging.c interpret.c prompt.c show.c start.c)
target_link_libraries(gdb_command PRIVATE cli gdb_text PkgConfig::EDIT m)
# Ahead of libiberty, which has an xstrdup of its own.
target_link_libraries(cti PRIVATE gdb_command common)

add_executable(cti-gdb node/debugger.c node/inspect.c node/main.c node/symbol_cache.c)
target_link_libraries(cti-gdb PRIVATE gdb_text cli_shared commontools_be)
set_target_properties(cti-gdb PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CTI_LIBEXEC}
  INSTALL_RPATH "$ORIGIN/../../lib"
  EXPORT_NAME gdb)
cti_travels(cti-gdb)
add_dependencies(cti cti-gdb)

# Other tools find it as cti::gdb.
add_executable(cti::gdb ALIAS cti-gdb)
install(TARGETS cti-gdb EXPORT cti DESTINATION ${CTI_LIBEXEC})
