cmake_minimum_required(VERSION 3.25)
project(myna VERSION 0.1.0 LANGUAGES CXX)

option(MYNA_TESTS "Build the unit tests" OFF)
option(MYNA_CUDA "Build the back end for NVIDIA GPUs" OFF)
option(MYNA_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MYNA_FUZZ "Build the libFuzzer targets of tests/fuzz, which needs Clang" OFF)

include(cmake/toolchain.cmake)
include(cmake/layers.cmake)
include(cmake/embed.cmake)

foreach(layer base formats checkpoint text graph backends model engine api server cli)
  add_subdirectory(src/${layer})
endforeach()
if(MYNA_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
include(cmake/install.cmake)
