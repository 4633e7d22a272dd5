myna_layer(cli LINKS myna_server)
