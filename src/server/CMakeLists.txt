myna_layer(server LINKS myna_engine)
