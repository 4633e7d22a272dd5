std = "lua54"
max_line_length = 100

-- What src/model/runtime/environment.lua gives an architecture file.
stds.architecture = {
  read_globals = {
    "abs", "architecture", "assert", "attention", "causal_convolution", "concat", "constant", "cos",
    "delta_rule", "embed", "equal", "erf", "error", "exp", "experts", "floor", "gather", "gelu",
    "gelu_tanh", "given", "history", "integers", "ipairs", "layer_norm", "less", "less_equal",
    "linear", "log", "lookup", "math", "max", "min", "next", "pairs", "pool_spans", "positions",
    "product", "require", "rms_norm", "rope", "scatter", "segments", "select", "select_outputs",
    "selective_scan", "setting", "sigmoid", "silu", "sin", "softmax", "softplus", "sqrt", "string",
    "table", "tanh", "to_float", "to_integer", "tonumber", "top_k", "tostring", "type", "where",
  },
}

files["architectures"] = { std = "architecture" }
files["tools/pins/examples"] = { std = "architecture" }
files["tests"] = { std = "architecture" }
files["src/cli/registry"] = { std = "architecture" }
files["src/model/runtime"] = { read_globals = { "native" } }
exclude_files = { "build*", ".venv" }
