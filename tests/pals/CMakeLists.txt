# The PALS stand-in. The target `pals_standin` builds a tree that can be copied anywhere.
set(root ${CMAKE_CURRENT_BINARY_DIR}/standin)
set(PALS_STANDIN_DIR ${root} PARENT_SCOPE)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${root}/lib)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
pkg_check_modules(EVENT_CORE REQUIRED IMPORTED_TARGET libevent_core)
add_custom_target(pals_standin ALL)

# The common sources are compiled again here, because nothing in the stand-in is sanitized.
set(shared error.c memory.c rangeset.c strv.c)
list(TRANSFORM shared PREPEND ${PROJECT_SOURCE_DIR}/src/common/)
add_library(pals_wire STATIC wire.c ${shared})
target_include_directories(pals_wire PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(pals_wire PUBLIC PkgConfig::EVENT_CORE)

# pals_program(DIRECTORY NAME SOURCES file... [LINK library...] [ALSO_AS path...])
function(pals_program directory name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK;ALSO_AS" ${ARGN})
  add_executable(pals_${name} ${arg_SOURCES})
  target_link_libraries(pals_${name} PRIVATE ${arg_LINK})
  set_target_properties(pals_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${root}/${directory})
  foreach(path ${arg_ALSO_AS})
    add_custom_command(TARGET pals_${name} POST_BUILD
      COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:pals_${name}> ${root}/${path})
  endforeach()
  add_dependencies(pals_standin pals_${name})
endfunction()

function(pals_library name source)
  add_library(pals_lib${name} SHARED ${source})
  target_link_libraries(pals_lib${name} PRIVATE ${ARGN})
  set_target_properties(pals_lib${name} PROPERTIES OUTPUT_NAME ${name} INSTALL_RPATH $ORIGIN)
  add_dependencies(pals_standin pals_lib${name})
endfunction()

pals_program(bin mpiexec SOURCES mpiexec.c options.c LINK pals_wire ALSO_AS bin/aprun)
set_target_properties(pals_mpiexec PROPERTIES ENABLE_EXPORTS ON)
pals_program(bin palstat SOURCES utilities.c LINK pals_wire
  ALSO_AS bin/palscmd bin/palscp bin/palsig test/probe)
pals_program(libexec shepherd SOURCES shepherd.c ranks.c relay.c requests.c streams.c LINK pals_wire)

pals_library(pals libpals.c)
pals_library(fakepmi fakepmi.c pals_libpals)
pals_library(palsstop palsstop.c pals_libpals)

pals_program(test naive SOURCES naive.c LINK pals_wire PkgConfig::ELF)
pals_program(test tracer SOURCES tracer.c LINK pals_wire)
pals_program(test program_plain SOURCES program.c)
pals_program(test program_pmi SOURCES program.c LINK pals_libfakepmi)
pals_program(test program_static SOURCES program.c fakepmi.c libpals.c LINK -static)
target_compile_definitions(pals_program_pmi PRIVATE WITH_PMI)
target_compile_definitions(pals_program_static PRIVATE WITH_PMI)
# The shepherd puts the link .pals beside a program that it has copied.
set_target_properties(pals_program_pmi PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/.pals")

foreach(path bin/qsub bin/qstat bin/qdel libexec/pbs.sh libexec/pbs-job test/recipes test/contract)
  get_filename_component(script ${path} NAME)
  configure_file(${script} ${root}/${path} COPYONLY)
endforeach()

# The recipes run from the installed tree, by the fixtures of tests/system.
add_executable(pals_client client.c)
target_link_libraries(pals_client PRIVATE commontools_fe sanitizers)
set_target_properties(pals_client PROPERTIES OUTPUT_NAME client INSTALL_RPATH $ORIGIN/../../lib
                                             BUILD_WITH_INSTALL_RPATH OFF)
install(TARGETS pals_client DESTINATION tests/pals COMPONENT tests EXCLUDE_FROM_ALL)
install(PROGRAMS check DESTINATION tests/pals COMPONENT tests EXCLUDE_FROM_ALL)

# pals_check(NAME ARGUMENT...) passes the arguments to the script `check`.
function(pals_check name)
  add_test(NAME pals.${name}
           COMMAND ${PROJECT_SOURCE_DIR}/tests/system/fixture run ${PROJECT_BINARY_DIR} pals ${ARGN})
  set_tests_properties(pals.${name} PROPERTIES
                       LABELS "pals;cluster" FIXTURES_REQUIRED "installed;cluster" TIMEOUT 600
                       ENVIRONMENT SUITE_PROGRAM=pals/check)
endfunction()

pals_check(contract contract)
pals_check(recipes.naive naive)
pals_check(recipes.sound sound)
set(seed 0)
foreach(stop ctor init exec preload)
  math(EXPR seed "${seed} + 100")
  pals_check(mix.${stop} sound --mix 3 --seed ${seed} --stop ${stop})
endforeach()
