# The CUDA back end, as a module that myna loads at run time. The CUDA runtime is linked in, so the
# module needs only the driver.
set(MYNA_CUDA_ARCHITECTURES "75-real;80-real;86-real;89-real;90a-real;100-real;120"
    CACHE STRING "The cards to compile for, as in CMAKE_CUDA_ARCHITECTURES")
set(CMAKE_CUDA_ARCHITECTURES OFF)
enable_language(CUDA)
find_package(CUDAToolkit 12.8 REQUIRED)

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
add_library(myna_cuda_kernels OBJECT ${kernels})
target_include_directories(myna_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR}/src)
# CMake 3.25 knows neither the suffix of 90a nor C++20 for every nvcc.
target_compile_options(myna_cuda_kernels PRIVATE -std=c++20 --expt-relaxed-constexpr
                       -Xcompiler=-fvisibility=hidden)
foreach(architecture ${MYNA_CUDA_ARCHITECTURES})
  string(REGEX REPLACE "-real$" "" number ${architecture})
  target_compile_options(myna_cuda_kernels PRIVATE -gencode=arch=compute_${number},code=sm_${number})
  if(number STREQUAL architecture AND NOT number MATCHES "a$")
    target_compile_options(myna_cuda_kernels PRIVATE
                           -gencode=arch=compute_${number},code=compute_${number})
  endif()
endforeach()
set_target_properties(myna_cuda_kernels PROPERTIES UNITY_BUILD OFF)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(myna_cuda MODULE ${sources})
target_link_libraries(myna_cuda PRIVATE myna_cuda_kernels myna_backends CUDA::cudart_static)
target_link_options(myna_cuda PRIVATE LINKER:--no-undefined)
set_target_properties(myna_cuda PROPERTIES OUTPUT_NAME myna-cuda LINKER_LANGUAGE CXX)
if(MYNA_CUDA_ARCHITECTURES MATCHES "90a")
  target_compile_definitions(myna_cuda PRIVATE MYNA_BUILT_WITH_WARPGROUPS)
endif()
