# Builds test_NAME.c against the libraries that follow NAME.
function(cti_unit_test name)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE ${ARGN} PkgConfig::CMOCKA)
  add_test(NAME unit.${name} COMMAND test_${name})
  set_tests_properties(unit.${name} PROPERTIES LABELS unit TIMEOUT 60)
endfunction()

cti_unit_test(elf cti_elf)
target_compile_definitions(test_elf PRIVATE COMPILER="${CMAKE_C_COMPILER}"
                                            CMAKE_PROGRAM="${CMAKE_COMMAND}")
cti_unit_test(hostlist common)
cti_unit_test(rangeset common)
cti_unit_test(strv common)
