# The scripts here build what they need against an installed tree. This keeps it compiling.
add_executable(footprint footprint.c)
target_link_libraries(footprint PRIVATE commontools_fe sanitizers)
add_executable(stopped stopped.c)
