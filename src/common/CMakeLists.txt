# What needs only libc.
add_library(common STATIC
  error.c
  hostlist.c
  memory.c
  rangeset.c
  strv.c
)
target_include_directories(common PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(common PUBLIC sanitizers)
