find_program(AWK awk REQUIRED)
set(man ${PROJECT_BINARY_DIR}/share/man)

# cti_manual(PAGE SCRIPT SOURCES...)
function(cti_manual page script)
  string(REGEX MATCH "[0-9]$" section ${page})
  file(MAKE_DIRECTORY ${man}/man${section})
  add_custom_command(OUTPUT ${man}/man${section}/${page}
    COMMAND ${AWK} -v version=${PROJECT_VERSION} -f man/roff.awk -f man/${script} ${ARGN}
            > ${man}/man${section}/${page}
    DEPENDS man/roff.awk man/${script} ${ARGN}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
  add_custom_target(manual_${page} ALL DEPENDS ${man}/man${section}/${page})
endfunction()

set(header ${PROJECT_SOURCE_DIR}/include/cti.h)
cti_manual(cti.3 header.awk ${header})
file(GLOB pages CONFIGURE_DEPENDS *.md)
list(FILTER pages EXCLUDE REGEX /variables.md$)
cti_manual(cti-variables.7 variables.awk variables.md ${pages})

# `man cti_launchApp` leads to that page too.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} text)
string(REGEX MATCHALL "cti_[A-Za-z_]+\\(" functions "${text}")
list(TRANSFORM functions REPLACE "\\(" "")
foreach(function ${functions})
  file(CONFIGURE OUTPUT ${man}/man3/${function}.3 CONTENT ".so man3/cti.3\n")
endforeach()

install(DIRECTORY ${man} DESTINATION share)
install(DIRECTORY ./ DESTINATION share/doc/cti/docs FILES_MATCHING PATTERN *.md PATTERN *.svg
        PATTERN man EXCLUDE)
