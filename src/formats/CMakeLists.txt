myna_layer(formats LINKS myna_base)
