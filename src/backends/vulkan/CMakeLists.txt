# The Vulkan back end, as a module that myna loads at run time. Its shaders are built in as SPIR-V.
find_package(Vulkan 1.2 QUIET)
if(NOT Vulkan_FOUND OR NOT Vulkan_GLSLC_EXECUTABLE)
  message(STATUS "Leaving out the Vulkan back end: it needs Vulkan's headers and loader, and glslc")
  return()
endif()

message(STATUS "Vulkan: cooperative matrices only on NVIDIA; elsewhere prompts use tiled shaders")

file(GLOB shaders CONFIGURE_DEPENDS shaders/*.comp)
foreach(shader ${shaders})
  cmake_path(GET shader STEM name)
  set(words ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv.inc)
  add_custom_command(
    OUTPUT ${words}
    COMMAND ${Vulkan_GLSLC_EXECUTABLE} --target-env=vulkan1.2 -mfmt=c -MD -MF ${words}.d ${shader}
            -o ${words}
    DEPENDS ${shader}
    DEPFILE ${words}.d
    VERBATIM)
  list(APPEND compiled ${words})
  string(APPEND cases "  static constexpr uint32_t ${name}[] =\n#include \"${name}.spv.inc\"\n  ;\n"
                      "  if (name == \"${name}\") return ${name};\n")
endforeach()
configure_file(shader_code.cpp.in shader_code.cpp @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(myna_vulkan MODULE ${sources} ${CMAKE_CURRENT_BINARY_DIR}/shader_code.cpp ${compiled})
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/shader_code.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(myna_vulkan PRIVATE myna_backends Vulkan::Vulkan)
target_link_options(myna_vulkan PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(myna_vulkan PROPERTIES OUTPUT_NAME myna-vulkan UNITY_BUILD ON)
