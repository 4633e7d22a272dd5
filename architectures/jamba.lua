-- Jamba: Mamba layers with a few of attention, which has no positions, and experts in some MLPs.
local blocks, decoder = require "blocks", require "decoder"
local mixture, state_space = require "mixture", require "state_space"

local function mix(layer, x)
  if layer.kv_heads > 0 then
    return layer.attn_output(blocks.attend(layer, blocks.qkv(layer, x)))
  end
  return state_space.mamba(layer, x, function(step, b, c)
    return rms_norm(step, layer.ssm_dt_norm, layer.eps), rms_norm(b, layer.ssm_b_norm, layer.eps),
      rms_norm(c, layer.ssm_c_norm, layer.eps)
  end)
end

return architecture {
  name = "jamba",
  classes = { "JambaForCausalLM", "JambaModel" },
  extends = {
    decoder, mixture.family, state_space.family "mamba.", state_space.first_version,
    state_space.attending_with "attn_output",
  },
  settings = { normalises_shares = false },
  requires = { hidden_act = "silu" },
  tensors = {
    output_norm = "final_layernorm",
    ssm_dt_norm = "mamba.dt_layernorm",
    ssm_b_norm = "mamba.b_layernorm",
    ssm_c_norm = "mamba.c_layernorm",
    ffn_norm = "pre_ff_layernorm",
    ffn_gate = "feed_forward.gate_proj",
    ffn_up = "feed_forward.up_proj",
    ffn_down = "feed_forward.down_proj",
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      x = x + mix(layer, rms_norm(x, layer.attn_norm, m.eps))
      local feed_forward = layer:has "ffn_down" and blocks.gated_mlp or mixture.routed
      x = x + feed_forward(layer, rms_norm(x, layer.ffn_norm, m.eps))
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
