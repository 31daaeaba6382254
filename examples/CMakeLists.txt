add_executable(hold hold.c)
target_link_libraries(hold PRIVATE commontools_fe sanitizers)

add_executable(look look.c)
target_link_libraries(look PRIVATE commontools_be sanitizers)
