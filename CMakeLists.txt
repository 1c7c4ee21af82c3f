cmake_minimum_required(VERSION 3.21)
project(gpurt VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "A CUDA kernel runtime in which a failure follows the data")

option(GPURT_BUILD_TESTS "Build the tests (needs cmocka and the CUDA headers)" ${PROJECT_IS_TOP_LEVEL})
option(GPURT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(GPURT_WERROR "Treat warnings as errors" OFF)
set(GPURT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Flags.cmake)
include(cmake/Embed.cmake)

add_subdirectory(src)

if(GPURT_BUILD_TESTS)
  include(cmake/Toolkit.cmake)
  enable_testing()
  add_subdirectory(tests)
endif()
if(GPURT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
