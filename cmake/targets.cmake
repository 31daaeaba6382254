# A program that the library starts: cti_helper(NAME SOURCES...)
function(cti_helper name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CTI_LIBEXEC})
  install(TARGETS ${name} RUNTIME DESTINATION ${CTI_LIBEXEC})
endfunction()

# One of the two public libraries: cti_library(fe|be SOURCES...)
function(cti_library side)
  set(name commontools_${side})
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  add_library(${name} SHARED ${ARGN})
  add_library(cti::${side} ALIAS ${name})
  set_target_properties(${name} PROPERTIES VERSION 2.4.0 SOVERSION 2 EXPORT_NAME ${side}
    C_VISIBILITY_PRESET default LINK_DEPENDS ${exports})
  target_include_directories(${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
  target_link_libraries(${name} PRIVATE guest)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports})
  install(TARGETS ${name} EXPORT cti LIBRARY DESTINATION lib)

  configure_file(${PROJECT_SOURCE_DIR}/cmake/common_tools.pc.in common_tools_${side}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/common_tools_${side}.pc DESTINATION lib/pkgconfig)
endfunction()

# What is sent to every node goes without debug information, which would be most of it.
function(cti_travels target)
  target_link_options(${target} PRIVATE
    $<$<NOT:$<OR:$<CONFIG:Debug>,$<BOOL:${CTI_SANITIZE}>>>:LINKER:--strip-debug>)
endfunction()
