# The notices of the libraries that are linked into our programs, from where the system keeps them.
set(notices share/doc/cti/notices)

# cti_notice(NAME DEBIAN_PACKAGE OTHER_SYSTEMS_PACKAGE)
function(cti_notice name debian other)
  find_file(CTI_NOTICE_${name} NAMES copyright LICENSE.txt LICENSE COPYING COPYING.LIB
            PATHS /usr/share/doc/${debian} /usr/share/licenses/${other} NO_DEFAULT_PATH
            DOC "The copyright notice and licence of ${name}")
  if(NOT CTI_NOTICE_${name})
    set(CPACK_CTI_MISSING_NOTICES ${CPACK_CTI_MISSING_NOTICES} CTI_NOTICE_${name} PARENT_SCOPE)
    return()
  endif()
  file(REAL_PATH ${CTI_NOTICE_${name}} notice)
  install(FILES ${notice} DESTINATION ${notices} RENAME ${name})

  # Debian's notices refer to the common licences, which other systems do not have.
  file(READ ${notice} text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" licences "${text}")
  foreach(licence ${licences})
    file(REAL_PATH ${licence} licence)
    install(FILES ${licence} DESTINATION ${notices}/common-licenses OPTIONAL)
  endforeach()
endfunction()

cti_notice(libiberty libiberty-dev binutils)
if(CTI_STATIC_DEPENDENCIES)
  cti_notice(jansson libjansson-dev jansson)
  cti_notice(libarchive libarchive-dev libarchive)
  cti_notice(libevent libevent-dev libevent)
  cti_notice(libssh2 libssh2-1-dev libssh2)
  cti_notice(openssl libssl-dev openssl-libs)
endif()
