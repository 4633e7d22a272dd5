myna_layer(graph LINKS myna_formats)
