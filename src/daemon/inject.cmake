add_library(inject STATIC
  ${CMAKE_CURRENT_LIST_DIR}/inject.c
  ${CMAKE_CURRENT_LIST_DIR}/inject_${CMAKE_SYSTEM_PROCESSOR}.S
)
target_link_libraries(inject PUBLIC common)
