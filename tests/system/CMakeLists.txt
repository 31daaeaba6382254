# The suite runs from an installed tree: the component "tests" adds PREFIX/tests to it.
function(cti_install_test_program target)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../lib")
  install(TARGETS ${target} DESTINATION tests COMPONENT tests EXCLUDE_FROM_ALL)
endfunction()

add_subdirectory(programs)

file(GLOB sources CONFIGURE_DEPENDS harness/*.c groups/*.c)
add_executable(suite ${sources})
target_include_directories(suite PRIVATE harness)
target_link_libraries(suite PRIVATE commontools_fe common PkgConfig::CMOCKA)
cti_install_test_program(suite)
install(PROGRAMS run DESTINATION tests COMPONENT tests EXCLUDE_FROM_ALL)
install(FILES defaults.sh DESTINATION tests COMPONENT tests EXCLUDE_FROM_ALL)
install(DIRECTORY launchers DESTINATION tests COMPONENT tests EXCLUDE_FROM_ALL)

set(fixture ${CMAKE_CURRENT_SOURCE_DIR}/fixture)
foreach(action install remove up down)
  add_test(NAME fixture.${action} COMMAND ${fixture} ${action} ${PROJECT_BINARY_DIR})
endforeach()
set_tests_properties(fixture.install PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(fixture.remove PROPERTIES FIXTURES_CLEANUP installed)
set_tests_properties(fixture.up PROPERTIES FIXTURES_SETUP cluster)
set_tests_properties(fixture.down PROPERTIES FIXTURES_CLEANUP cluster)
set_tests_properties(fixture.up fixture.down PROPERTIES FIXTURES_REQUIRED installed LABELS cluster)

# Each launcher gets one test for each whole group that it names, and one for all that it picks
# from other groups.
file(GLOB descriptions CONFIGURE_DEPENDS launchers/*.sh)
file(GLOB shared_parts launchers/*.in)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS defaults.sh ${descriptions}
             ${shared_parts})
foreach(description ${descriptions})
  get_filename_component(launcher ${description} NAME_WLE)
  execute_process(COMMAND ${fixture} describe ${launcher} OUTPUT_VARIABLE groups
                  COMMAND_ERROR_IS_FATAL ANY)
  list(POP_FRONT groups labels cluster)
  set(fixtures installed)
  if(cluster)
    list(APPEND labels cluster)
    list(APPEND fixtures cluster)
  endif()

  set(picked ${groups})
  list(FILTER picked INCLUDE REGEX "\\.")
  list(FILTER groups EXCLUDE REGEX "\\.")
  if(picked)
    list(APPEND groups picked)
  endif()
  foreach(group ${groups})
    set(names ${group})
    if(group STREQUAL "picked")
      set(names ${picked})
    endif()
    add_test(NAME ${launcher}.${group}
             COMMAND ${fixture} run ${PROJECT_BINARY_DIR} ${launcher} ${names})
    set_tests_properties(${launcher}.${group} PROPERTIES
                         LABELS "${labels}" FIXTURES_REQUIRED "${fixtures}" TIMEOUT 900
                         SKIP_RETURN_CODE 77)
  endforeach()
endforeach()

add_test(NAME local.installation
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installation/check ${CMAKE_CURRENT_BINARY_DIR}/stage/prefix
                 "$<$<BOOL:${CTI_SANITIZE}>:-fsanitize=address,undefined>")
set_tests_properties(local.installation PROPERTIES
                     LABELS local FIXTURES_REQUIRED installed TIMEOUT 300)

# The check builds these against the installed tree. This target only lets them be linted.
add_library(installation_sources OBJECT EXCLUDE_FROM_ALL installation/load.c installation/tool.c)
target_link_libraries(installation_sources PRIVATE commontools_fe)
