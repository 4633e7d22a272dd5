-- Zamba2: Mamba-2 layers, some of which first run a shared transformer block with low-rank adapters
-- of their own. A GGUF may hold the adapters apart, or merged into copies of the block's matrices.
local blocks, decoder, rotary = require "blocks", require "decoder", require "rotary"
local shared_blocks, state_space = require "shared_blocks", require "state_space"

local block = "shared_transformer."

local function adapter(list, half)
  return function(find, layer)
    local holder, turn = shared_blocks.holder(layer)
    local name = ("%s%s_adapter_list.%d.%d"):format(block, list, turn, half)
    return find(name) or find(holder, name)
  end
end

local function transformer_block(layer, x)
  local weights = shared_blocks.weights(layer)
  local function adapted(name, adapter_name, input)
    local y = weights(name)(input)
    if not layer:has(adapter_name .. "_a") then return y end
    return y + layer[adapter_name .. "_b"](layer[adapter_name .. "_a"](input))
  end
  x = rms_norm(x, weights "post_attention_norm", layer.eps)
  local function heads(name)
    return adapted(name, name .. "_adapter", x):reshape(-1, layer.head_size)
  end
  local q, k, v = heads "attn_q", heads "attn_k", heads "attn_v"
  if layer.rope_size > 0 then q, k = rope(q, layer.rope), rope(k, layer.rope) end
  x = rms_norm(weights "attn_output"(blocks.attend(layer, q, k, v)), weights "ffn_norm", layer.eps)
  local width = weights "ffn_down":size()
  local gate, up = adapted("ffn_up", "ffn_gate_up_adapter", x):split(width, width)
  return weights "ffn_down"(blocks.activate(layer, gate) * up)
end

return architecture {
  name = "zamba2",
  classes = { "Zamba2ForCausalLM" },
  extends = {
    decoder, rotary.full, shared_blocks.family(block),
    state_space.family { "mamba.", "mamba_decoder.mamba." },
  },
  settings = {
    rope_size = setting.integer("rope.dimension_count",
      function(config, m) return config.use_mem_rope and m.head_size or 0 end, 0),
    adapter_rank = setting.integer("ffn_gate_up_adapter_rank", "adapter_rank", false),
    adapts_attention = setting.flag("myna.adapts_attention", "use_shared_attention_adapter", false),
    least_step = setting.number("myna.least_step", "time_step_min", 0.001),
    scan_eps = 1e-5,
  },
  tensors = {
    ffn_up = block .. "feed_forward.gate_up_proj",
    ffn_gate_up_adapter_a = adapter("feed_forward.gate_up_proj", 0),
    ffn_gate_up_adapter_b = adapter("feed_forward.gate_up_proj", 1),
    attn_q_adapter_a = adapter("self_attn.linear_q", 0),
    attn_q_adapter_b = adapter("self_attn.linear_q", 1),
    attn_k_adapter_a = adapter("self_attn.linear_k", 0),
    attn_k_adapter_b = adapter("self_attn.linear_k", 1),
    attn_v_adapter_a = adapter("self_attn.linear_v", 0),
    attn_v_adapter_b = adapter("self_attn.linear_v", 1),
  },
  -- A checkpoint that repeats the block repeats every layer's adapters with it.
  skips = { "*_adapter_list.*" },

  forward = shared_blocks.forward(transformer_block, state_space.mamba2),
}
