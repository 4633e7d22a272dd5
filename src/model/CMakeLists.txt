myna_layer(model LINKS myna_text myna_backends)
