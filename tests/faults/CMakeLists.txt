# Built from the front end's own sources, as ThreadSanitizer cannot be mixed with the others.
foreach(library commontools_fe guest)
  get_target_property(sources ${library} SOURCES)
  get_target_property(directory ${library} SOURCE_DIR)
  list(TRANSFORM sources PREPEND ${directory}/)
  list(APPEND front_end ${sources})
endforeach()
add_library(fe_under_tsan OBJECT ${front_end})
set_target_properties(fe_under_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(fe_under_tsan PUBLIC $<TARGET_PROPERTY:guest,INCLUDE_DIRECTORIES>)
target_compile_definitions(fe_under_tsan PRIVATE CTI_LIBEXEC="${CTI_LIBEXEC}")
target_compile_options(fe_under_tsan PUBLIC -fsanitize=thread)
target_link_options(fe_under_tsan PUBLIC -fsanitize=thread)

add_executable(threads round.c threads.c)
target_compile_definitions(threads PRIVATE BUILD_DIRECTORY="${PROJECT_BINARY_DIR}")
target_link_libraries(threads PRIVATE fe_under_tsan Threads::Threads)
# GCC 12's ThreadSanitizer cannot start if the kernel spreads memory as widely as it may today.
add_test(NAME faults.threads COMMAND setarch --addr-no-randomize $<TARGET_FILE:threads> 2)

add_executable(soak round.c soak.c)
target_link_libraries(soak PRIVATE commontools_fe common)
cti_install_test_program(soak)
add_test(NAME faults.soak COMMAND soak 30 -n 2 /bin/true)
set_tests_properties(faults.threads faults.soak PROPERTIES
                     LABELS faults TIMEOUT 300 ENVIRONMENT CTI_WLM_IMPL=localhost)

set(run ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} slurm)
add_test(NAME faults.mishaps COMMAND ${run} mishaps 8 4)
add_test(NAME faults.other_user COMMAND ${run} other_user)
set_tests_properties(faults.mishaps faults.other_user PROPERTIES
                     LABELS "faults;cluster" TIMEOUT 600)
