myna_layer(engine LINKS myna_model)
