add_library(abi_tables SHARED tables.c)
target_include_directories(abi_tables PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(abi_tables PROPERTIES C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME abi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${PROJECT_BINARY_DIR})
set_tests_properties(abi PROPERTIES LABELS local TIMEOUT 300 SKIP_RETURN_CODE 77)
