# The same sources are compiled once for each instruction set; instruction_set.cpp chooses.
file(GLOB kernel_sources CONFIGURE_DEPENDS *.cpp)

function(myna_kernels name)
  add_library(myna_kernels_${name} OBJECT ${kernel_sources})
  target_include_directories(myna_kernels_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(myna_kernels_${name} PRIVATE MYNA_ISA=${name})
  target_compile_options(myna_kernels_${name} PRIVATE -fno-math-errno ${ARGN})
  if(NOT MYNA_SANITIZE)
    target_compile_options(myna_kernels_${name} PRIVATE -O3)
  elseif(NOT name STREQUAL baseline)
    # Vectors stay in registers only without the checks of locals, and are otherwise far slower.
    # The baseline's copy of the same source has every check.
    target_compile_options(myna_kernels_${name} PRIVATE -O1 -fno-sanitize=undefined
                           $<$<CXX_COMPILER_ID:GNU>:--param=asan-stack=0>)
  endif()
  target_sources(myna_backends PRIVATE $<TARGET_OBJECTS:myna_kernels_${name}>)
endfunction()

myna_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  myna_kernels(avx2 -march=x86-64-v3)
  myna_kernels(avx512 -march=x86-64-v4 -mavx512vnni -mprefer-vector-width=512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  myna_kernels(neon -march=armv8.2-a+dotprod)
  myna_kernels(i8mm -march=armv8.2-a+dotprod+i8mm)
endif()
