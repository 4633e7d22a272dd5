cmake_minimum_required(VERSION 3.25)
project(myna VERSION 0.1.0 LANGUAGES CXX)

option(MYNA_TESTS "Build the unit tests" OFF)
option(MYNA_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/toolchain.cmake)
include(cmake/layers.cmake)
include(cmake/embed.cmake)

foreach(layer base formats checkpoint text graph backends model engine server cli)
  add_subdirectory(src/${layer})
endforeach()
