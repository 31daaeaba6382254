add_library(inject STATIC inject.c inject_${CMAKE_SYSTEM_PROCESSOR}.S)
target_link_libraries(inject PUBLIC common)

add_library(gate_rules STATIC gate/ending.c gate/meeting.c gate/programs.c gate/relay.c gate/script.c
  gate/tokens.c)
target_link_libraries(gate_rules PRIVATE guest)

add_library(gate MODULE gate/container.c gate/exec.c gate/gate.c gate/start.c)
set_source_files_properties(gate/start.c PROPERTIES COMPILE_OPTIONS -O2) # for its tail calls
target_link_libraries(gate PRIVATE gate_rules guest)
# Bound at load, since its exec hooks run after vfork.
target_link_options(gate PRIVATE LINKER:-z,now)
set_target_properties(gate PROPERTIES PREFIX "" OUTPUT_NAME cti-gate-before-libasan
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CTI_LIBEXEC})
cti_travels(gate)
install(TARGETS gate LIBRARY DESTINATION ${CTI_LIBEXEC})

cti_helper(cti-daemon
  barrier.c
  callers.c
  catch.c
  channel.c
  detach.c
  discover.c
  intake.c
  janitor.c
  main.c
  native.c
  ranks.c
  sessions.c
  spread.c
  survey.c
  tools.c
  uplink.c
  workdir.c
)
target_link_libraries(cti-daemon PRIVATE gate_rules inject loop cti_archive)
