# The tests of these layers also run under the sanitizers.
set(myna_core_layers base formats checkpoint text graph backends model engine)
add_custom_target(core_tests)

# myna_layer(NAME [LINKS target...] [EXCLUDE regex] [SOURCES file...])
#
# Builds every .cpp file under the calling folder into the library myna_NAME, and those of
# tests/NAME into the program test_NAME.
function(myna_layer name)
  cmake_parse_arguments(ARG "" "EXCLUDE" "LINKS;SOURCES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(ARG_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${ARG_EXCLUDE})
  endif()
  if(NOT sources)
    add_library(myna_${name} INTERFACE)
    target_link_libraries(myna_${name} INTERFACE ${ARG_LINKS})
    return()
  endif()
  add_library(myna_${name} STATIC ${sources} ${ARG_SOURCES})
  target_include_directories(myna_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(myna_${name} PUBLIC ${ARG_LINKS})

  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  if(MYNA_TESTS AND tests)
    add_executable(test_${name} ${tests})
    target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(test_${name} PRIVATE myna_${name} GTest::gmock GTest::gtest_main)
    target_compile_options(test_${name} PRIVATE -O0)
    add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    if(name IN_LIST myna_core_layers)
      add_dependencies(core_tests test_${name})
      set_tests_properties(${name} PROPERTIES LABELS core)
    endif()
  endif()
endfunction()
