pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw>=0.188)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
find_library(IBERTY_LIBRARY iberty REQUIRED)

# For the command and for its programs on the nodes. Each takes only the parts that it calls.
add_library(cli_shared STATIC
  shared/json.c
  shared/loan.c
  shared/module.c
  shared/procfs.c
  shared/signals.c
  shared/symbols.c
)
target_link_libraries(cli_shared PUBLIC common PkgConfig::DW PkgConfig::JANSSON)

foreach(asset page.css page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/${asset})
  file(READ report/${asset} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  file(CONFIGURE OUTPUT ${asset}.inc CONTENT "${bytes}\n")
endforeach()

# All of the command but main, so that unit tests can link it.
add_library(cli STATIC
  ask.c
  cmd_doctor.c
  cmd_exec.c
  cmd_ps.c
  cmd_show.c
  cmd_signal.c
  cmd_stacks.c
  demangle.c
  job.c
  naming.c
  options.c
  output.c
  report/file.c
  report/folded.c
  report/html.c
  report/report.c
  report/rows.c
  report/text.c
  report/tree.c
  report/words.c
  run/cmd_run.c
  run/evidence.c
  run/gather.c
  run/keep.c
  run/publish.c
  run/stall.c
  run/stderr_limit.c
  run/unwatched.c
  run/verdict.c
  run/watch.c
  view.c
)
target_compile_definitions(cli PRIVATE CTI_LIBEXEC="${CTI_LIBEXEC}")
target_include_directories(cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cli PUBLIC cli_shared commontools_fe Threads::Threads rt ${IBERTY_LIBRARY})

add_executable(cti main.c)
target_link_libraries(cti PRIVATE cli)
set_target_properties(cti PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/../lib")

cti_helper(cti-probe
  probe/answers.c
  probe/core.c
  probe/exec.c
  probe/family.c
  probe/faults.c
  probe/lender.c
  probe/machine.c
  probe/main.c
  probe/motion.c
  probe/mpi.c
  probe/node.c
  probe/oom.c
  probe/privileges.c
  probe/python/calls.c
  probe/python/interpreter.c
  probe/python/lines.c
  probe/python/objects.c
  probe/space.c
  probe/stacks.c
  probe/tracer.c
  probe/unwind.c
  probe/waits.c
  probe/watcher.c
)
target_link_libraries(cti-probe PRIVATE cli_shared gate_rules commontools_be)
set_target_properties(cti-probe PROPERTIES INSTALL_RPATH "$ORIGIN/../../lib")
cti_travels(cti-probe)
add_dependencies(cti cti-probe)

add_subdirectory(gdb)

install(FILES cti.1 DESTINATION share/man/man1)
install(FILES cti.bash DESTINATION share/bash-completion/completions RENAME cti)
install(TARGETS cti DESTINATION bin)
