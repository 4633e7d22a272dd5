-- GPT-Neo: GPT-2 with unscaled scores, whose layers see everything and a window by turns.
local gpt2 = require "gpt2"

local function alternating(m) return m:each_layer(function(index) return index % 2 == 1 end) end

local function local_layers(config, m)
  local is_local = {}
  for _, run in ipairs(config.attention_types or {}) do
    for _ = 1, run[2] do
      for _, kind in ipairs(run[1]) do table.insert(is_local, kind == "local") end
    end
  end
  for index, kind in ipairs(config.attention_layers or {}) do is_local[index] = kind == "local" end
  return #is_local > 0 and is_local or alternating(m)
end

return architecture {
  name = "gptneo",
  classes = { "GPTNeoForCausalLM", "GPTNeoModel" },
  extends = { gpt2 },
  settings = {
    attention_scale = 1,
    window_size = setting.count("attention.sliding_window", "window_size", 256),
    is_local = setting.flag("myna.local_layers", local_layers, alternating),
    window = function(layer) return layer.is_local and layer.window_size or 0 end,
  },
  tensors = {
    attn_qkv = false,
    attn_q = "attn.attention.q_proj",
    attn_k = "attn.attention.k_proj",
    attn_v = "attn.attention.v_proj",
    attn_output = { "attn.attention.out_proj", biased = true },
    ffn_up = { "mlp.c_fc", biased = true },
    ffn_down = { "mlp.c_proj", biased = true },
  },
}
