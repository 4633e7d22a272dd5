myna_layer(backends LINKS myna_graph EXCLUDE "^(cuda|vulkan)/")
