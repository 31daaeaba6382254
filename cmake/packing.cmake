# Read by cpack before it makes each package.
if(CPACK_CTI_MISSING_NOTICES)
  message(FATAL_ERROR "A package must carry the notices of the libraries that are linked in. "
                      "Set these to their files and configure again: ${CPACK_CTI_MISSING_NOTICES}")
endif()
