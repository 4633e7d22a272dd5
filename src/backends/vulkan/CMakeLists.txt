# The Vulkan back end, as a module that myna loads at run time. Its shaders are built in as SPIR-V.
find_package(Vulkan 1.2 QUIET)
if(NOT Vulkan_FOUND OR NOT Vulkan_GLSLC_EXECUTABLE)
  message(NOTICE "Leaving out the Vulkan back end: it needs Vulkan's headers and loader, and glslc")
  return()
endif()

# scripts/install-shader-tools puts a newer compiler and newer headers here.
set(MYNA_SHADER_TOOLS ${PROJECT_SOURCE_DIR}/.shader-tools CACHE PATH "Holds bin/glslc and include/vulkan")
set(glslc ${Vulkan_GLSLC_EXECUTABLE})
set(headers ${Vulkan_INCLUDE_DIR})
if(EXISTS ${MYNA_SHADER_TOOLS}/bin/glslc AND EXISTS ${MYNA_SHADER_TOOLS}/include/vulkan/vulkan_core.h)
  set(glslc ${MYNA_SHADER_TOOLS}/bin/glslc)
  set(headers ${MYNA_SHADER_TOOLS}/include)
endif()
set(compile ${glslc} --target-env=vulkan1.2)

set(definitions)
file(STRINGS ${headers}/vulkan/vulkan_core.h declared REGEX "define VK_KHR_cooperative_matrix ")
execute_process(
  COMMAND ${compile} -DMYNA_KHRONOS_MATRICES ${CMAKE_CURRENT_SOURCE_DIR}/shaders/cooperative_product.comp -o -
  RESULT_VARIABLE refused OUTPUT_QUIET ERROR_QUIET)
if(declared AND NOT refused)
  set(definitions -DMYNA_KHRONOS_MATRICES)
else()
  message(NOTICE "Vulkan: leaving out cooperative matrices for AMD and Intel GPUs, since ${glslc} or "
                 "Vulkan's headers lack VK_KHR_cooperative_matrix. See docs/vulkan.md.")
endif()

file(GLOB shaders CONFIGURE_DEPENDS shaders/*.comp)
foreach(shader ${shaders})
  cmake_path(GET shader STEM name)
  set(words ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv.inc)
  add_custom_command(
    OUTPUT ${words}
    COMMAND ${compile} ${definitions} -mfmt=c -MD -MF ${words}.d ${shader} -o ${words}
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
target_compile_definitions(myna_vulkan PRIVATE ${definitions})
if(NOT headers STREQUAL Vulkan_INCLUDE_DIR)
  target_include_directories(myna_vulkan SYSTEM BEFORE PRIVATE ${headers})
endif()
target_link_libraries(myna_vulkan PRIVATE myna_backends Vulkan::Vulkan)
target_link_options(myna_vulkan PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(myna_vulkan PROPERTIES OUTPUT_NAME myna-vulkan UNITY_BUILD ON)
