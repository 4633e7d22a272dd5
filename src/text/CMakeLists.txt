myna_layer(text LINKS myna_checkpoint)
