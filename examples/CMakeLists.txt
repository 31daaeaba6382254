# This builds with the project, or by itself against an installation:
#
#   cmake -S examples -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.20)
if(TARGET cti::fe)
  set(checks sanitizers)
else()
  project(cti_examples C)
  find_package(cti 2 REQUIRED)
endif()

foreach(name attach barrier gdb_stack hold stage)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE cti::fe ${checks})
endforeach()
target_compile_definitions(gdb_stack PRIVATE GDB_HELPER="$<TARGET_FILE:cti::gdb>")

add_executable(look look.c)
target_link_libraries(look PRIVATE cti::be ${checks})

add_executable(hang hang.c)
target_compile_options(hang PRIVATE -g)
