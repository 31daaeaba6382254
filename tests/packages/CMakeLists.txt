add_test(NAME packages COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/contents ${PROJECT_BINARY_DIR})
set_tests_properties(packages PROPERTIES LABELS local TIMEOUT 600)
