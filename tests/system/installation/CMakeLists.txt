# Another project, which finds the installed one.
cmake_minimum_required(VERSION 3.20)
project(tool C CXX)

find_package(cti 2 REQUIRED)
add_executable(tool tool.c)
target_link_libraries(tool PRIVATE cti::fe cti::be)

configure_file(tool.c tool.cpp COPYONLY)
add_executable(tool_cxx ${PROJECT_BINARY_DIR}/tool.cpp)
target_link_libraries(tool_cxx PRIVATE cti::fe cti::be)

add_executable(load load.c)
target_include_directories(load PRIVATE $<TARGET_PROPERTY:cti::fe,INTERFACE_INCLUDE_DIRECTORIES>)
