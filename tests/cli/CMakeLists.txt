# The command's tests run from the installed tree, by the fixtures and launchers of tests/system.
function(cti_cli_test_program target)
  target_include_directories(${target} PRIVATE ../system/programs)
  target_compile_options(${target} PRIVATE -g -O2 -fomit-frame-pointer)
  target_link_options(${target} PRIVATE LINKER:--build-id)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  install(TARGETS ${target} DESTINATION tests/cli COMPONENT tests EXCLUDE_FROM_ALL)
endfunction()

add_executable(subject programs/subject.c)
target_link_libraries(subject PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
cti_cli_test_program(subject)
add_library(plugin MODULE programs/plugin.c)
cti_cli_test_program(plugin)

add_executable(borrow programs/borrow.c)
target_link_libraries(borrow PRIVATE cli_shared)
cti_cli_test_program(borrow)

add_executable(debuggee programs/debuggee.c)
target_link_libraries(debuggee PRIVATE Threads::Threads)
cti_cli_test_program(debuggee)
target_compile_options(debuggee PRIVATE -O0 -fno-omit-frame-pointer)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples DESTINATION tests COMPONENT tests EXCLUDE_FROM_ALL)

foreach(mpi mpich openmpi)
  if(TEST_${mpi}_FOUND)
    add_executable(subject-${mpi} programs/subject_mpi.c)
    target_link_libraries(subject-${mpi} PRIVATE PkgConfig::TEST_${mpi})
    cti_cli_test_program(subject-${mpi})
    add_executable(sum-${mpi} programs/sum.c)
    target_link_libraries(sum-${mpi} PRIVATE PkgConfig::TEST_${mpi})
    cti_cli_test_program(sum-${mpi})
    target_compile_options(sum-${mpi} PRIVATE -O0 -fno-omit-frame-pointer)
  endif()
endforeach()

# A test builds this with oshcc. The target only lets it be linted.
if(TEST_openmpi_FOUND)
  add_library(leave_shmem OBJECT EXCLUDE_FROM_ALL programs/leave_shmem.c)
  target_link_libraries(leave_shmem PRIVATE PkgConfig::TEST_openmpi)
endif()

install(DIRECTORY ./ DESTINATION tests/cli USE_SOURCE_PERMISSIONS COMPONENT tests EXCLUDE_FROM_ALL
        PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)

install(FILES ../system/programs/rank_number.h DESTINATION tests/cli/programs
        COMPONENT tests EXCLUDE_FROM_ALL)

# Runs test_NAME.py, for each NAME after LAUNCHER, which is a description in ../system/launchers.
function(cti_cli_tests launcher)
  set(labels cli)
  set(fixtures installed)
  if(NOT launcher STREQUAL "local")
    list(APPEND labels cluster)
    list(APPEND fixtures cluster)
  endif()
  foreach(name ${ARGN})
    add_test(NAME cli.${launcher}.${name}
             COMMAND ${PROJECT_SOURCE_DIR}/tests/system/fixture run ${PROJECT_BINARY_DIR}
                     ${launcher} test_${name})
    set_tests_properties(cli.${launcher}.${name} PROPERTIES
                         LABELS "${labels}" FIXTURES_REQUIRED "${fixtures}" TIMEOUT 600
                         ENVIRONMENT SUITE_PROGRAM=cli/main SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

cti_cli_tests(local usage crashes frames endings commands show runtimes)
cti_cli_tests(local python stalls evidence)
cti_cli_tests(slurm mpi_stalls desertions)
cti_cli_tests(mpich4 desertions.Desertions)
cti_cli_tests(local waits)
cti_cli_tests(slurm python_jobs)
cti_cli_tests(slurm commands slurm packaged time_limit)
cti_cli_tests(flux commands)
cti_cli_tests(local gdb examples)
cti_cli_tests(slurm gdb_launch gdb_prompt)
cti_cli_tests(mpich4 gdb_launch)
cti_cli_tests(pals gdb_launch)
cti_cli_tests(pals commands)
cti_cli_tests(openmpi4 commands)
cti_cli_tests(mpich4 commands)
cti_cli_tests(oshrun open_mpi)

# This one waits for a minute and a half and uses no processor, so it starts first.
set_tests_properties(cli.slurm.time_limit PROPERTIES LABELS "slow;cluster" COST 1000)
