-- GPT-J: attention and the MLP side by side, after one norm. RoPE turns a part of each head.
local blocks, classic, rotary = require "blocks", require "classic", require "rotary"

local function rotary_size(config, m)
  return config.rotary_dim == nil and 64 or config.rotary_dim or m.head_size
end

return architecture {
  name = "gptj",
  classes = { "GPTJForCausalLM", "GPTJModel" },
  extends = { classic, rotary.full },
  settings = {
    rope_pairs = "adjacent",
    rope_size = setting.count("rope.dimension_count", rotary_size,
      function(m) return m.head_size end),
  },
  tensors = {
    attn_q = "attn.q_proj",
    attn_k = "attn.k_proj",
    attn_v = "attn.v_proj",
    attn_output = "attn.out_proj",
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local normed = layer_norm(x, layer.attn_norm, m.eps)
      local q, k, v = blocks.qkv(layer, normed)
      x = x + layer.attn_output(blocks.attend(layer, rope(q, m.rope), rope(k, m.rope), v))
      x = x + blocks.mlp(layer, normed)
    end
    return blocks.head(m, layer_norm(x, m.output_norm, m.eps))
  end,
}
