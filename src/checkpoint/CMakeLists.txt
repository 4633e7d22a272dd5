myna_layer(checkpoint LINKS myna_formats)
