pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_subdirectory(unit)
add_subdirectory(fuzz)
add_subdirectory(pals)
add_subdirectory(system)
add_subdirectory(faults)
add_subdirectory(cli)
