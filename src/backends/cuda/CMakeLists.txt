# The CUDA back end, as a module that myna loads at run time. The CUDA runtime is linked in, so the
# module needs only the driver.
set(MYNA_CUDA_ARCHITECTURES all CACHE STRING "Cards to compile for: all, native, or as in 80;90a")
set(architectures ${MYNA_CUDA_ARCHITECTURES})
if(architectures STREQUAL all)
  set(architectures 75 80 86 89 90a 100 120)
elseif(architectures STREQUAL native)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE cards COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "." "" cards "${cards}")
  string(REGEX MATCHALL "[0-9]+" architectures "${cards}")
  list(REMOVE_DUPLICATES architectures)
  list(TRANSFORM architectures REPLACE "^90$" 90a)
endif()

enable_language(CUDA)
# CMake learns these in 3.25.2.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.8)
  message(FATAL_ERROR "The CUDA toolkit is ${CMAKE_CUDA_COMPILER_VERSION}, and myna needs 12.8 or "
                      "later. `make CUDA=off` builds without it.")
endif()
# Debian 12's FindCUDAToolkit fails on toolkits that no longer have nvToolsExt.
find_library(MYNA_CUDA_RUNTIME cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
add_library(myna_cuda_kernels OBJECT ${kernels})
target_include_directories(myna_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(myna_cuda_kernels PRIVATE --expt-relaxed-constexpr
                       -Xcompiler=-fvisibility=hidden)
foreach(number ${architectures})
  target_compile_options(myna_cuda_kernels PRIVATE -gencode=arch=compute_${number},code=sm_${number})
endforeach()
if(MYNA_CUDA_ARCHITECTURES STREQUAL all)
  # The driver compiles this for newer cards.
  target_compile_options(myna_cuda_kernels PRIVATE -gencode=arch=compute_120,code=compute_120)
endif()
set_target_properties(myna_cuda_kernels PROPERTIES CUDA_STANDARD 20 CUDA_ARCHITECTURES OFF UNITY_BUILD OFF)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(myna_cuda MODULE ${sources})
target_include_directories(myna_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(myna_cuda PRIVATE myna_cuda_kernels myna_backends ${MYNA_CUDA_RUNTIME} dl rt)
target_link_options(myna_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(myna_cuda PROPERTIES OUTPUT_NAME myna-cuda LINKER_LANGUAGE CXX)
if(90a IN_LIST architectures)
  target_compile_definitions(myna_cuda PRIVATE MYNA_BUILT_WITH_WARPGROUPS)
endif()
