set(includes ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
set(guest_sources
  error.c
  memory.c
  wire.c
  wlm_name.c
)

# What goes into other people's processes.
add_library(guest STATIC ${guest_sources})
target_include_directories(guest PUBLIC ${includes})
set_target_properties(guest PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# What needs only libc.
add_library(common STATIC
  ${guest_sources}
  files.c
  fold.c
  hostlist.c
  log.c
  messages.c
  proc.c
  rangeset.c
  spawn.c
  strv.c
)
target_include_directories(common PUBLIC ${includes})
target_link_libraries(common PUBLIC sanitizers)

# What the agent and the daemon share: the loop and the tree.
add_library(loop STATIC
  branch.c
  child.c
  command.c
  digest.c
  link.c
  listener.c
  remote.c
  task.c
  tls.c
)
target_link_libraries(loop PUBLIC common cti_network Threads::Threads)
