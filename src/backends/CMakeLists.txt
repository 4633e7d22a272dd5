myna_layer(backends LINKS myna_graph EXCLUDE "^(cpu/kernels|cuda|vulkan)/")
add_subdirectory(cpu/kernels)
