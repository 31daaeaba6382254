# The scripts here build what they need against an installed tree. This keeps it compiling.
add_executable(footprint footprint.c)
target_link_libraries(footprint PRIVATE commontools_fe sanitizers)
add_executable(stopped stopped.c)

# These go into PREFIX/bench with the component "bench".
add_executable(phases phases.c)
target_link_libraries(phases PRIVATE commontools_fe common)
add_executable(echo echo.c)
target_link_libraries(echo PRIVATE commontools_be)
add_executable(loopback-agent loopback.c ${PROJECT_SOURCE_DIR}/src/frontend/agent/main.c)
target_link_libraries(loopback-agent PRIVATE agent)
add_executable(scattered scattered.c)
target_link_libraries(scattered PRIVATE commontools_be common)
add_executable(deep deep.c)
target_link_libraries(deep PRIVATE Threads::Threads)
set(programs deep echo loopback-agent phases scattered)
set_target_properties(${programs} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS ${programs} DESTINATION bench COMPONENT bench EXCLUDE_FROM_ALL)
