cmake_minimum_required(VERSION 3.20)

file(STRINGS include/cti.h version_line REGEX "define CTI_PACKAGE_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(cti VERSION ${version} LANGUAGES C ASM
        DESCRIPTION "The layer under parallel debuggers, and where a job hung or crashed")

option(CTI_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CTI_WERROR "Treat warnings as errors" OFF)
option(CTI_STATIC_DEPENDENCIES "Link OpenSSL, libevent and libarchive into our programs" ON)
option(BUILD_TESTING "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
                    "$<$<BOOL:${CTI_WERROR}>:-Werror>" -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)

# Targets opt in, because what is loaded into other people's programs must never be sanitized.
add_library(sanitizers INTERFACE)
if(CTI_SANITIZE)
  set(flags -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(sanitizers INTERFACE ${flags})
  target_link_options(sanitizers INTERFACE ${flags})
endif()

# The build tree has the shape of an installed one, so either can be used as a prefix.
set(CTI_LIBEXEC libexec/cti)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(src/common)
add_subdirectory(src/backend)
add_subdirectory(src/daemon)
add_subdirectory(src/frontend)
add_subdirectory(src/cli)
add_subdirectory(examples)
add_subdirectory(bench)
add_subdirectory(docs)
include(cmake/package.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
