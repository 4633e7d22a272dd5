myna_layer(formats LINKS myna_base)
# Every weight passes through these loops at load, and they are written for the vectoriser.
if(NOT MYNA_SANITIZE)
  target_compile_options(myna_formats PRIVATE -O3)
endif()
target_compile_options(myna_formats PRIVATE -fopenmp-simd -fno-trapping-math -fno-math-errno)
