pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_subdirectory(unit)
add_subdirectory(pals)
add_subdirectory(system)
add_subdirectory(cli)
