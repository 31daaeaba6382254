pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_subdirectory(unit)
add_subdirectory(pals)
if(TARGET commontools_fe)
  add_subdirectory(system)
endif()
