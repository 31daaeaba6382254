add_executable(hold hold.c)
target_link_libraries(hold PRIVATE commontools_fe sanitizers)

add_executable(look look.c)
target_link_libraries(look PRIVATE commontools_be sanitizers)

add_executable(hang hang.c)
target_compile_options(hang PRIVATE -g)
