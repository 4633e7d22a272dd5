NomicBertModel:
  base: {intermediate_size: 48, gguf: false}
