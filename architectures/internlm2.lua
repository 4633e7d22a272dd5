-- InternLM2: Llama whose checkpoints fuse the queries, key and value of each group of heads.
local blocks, decoder, residual = require "blocks", require "decoder", require "residual"
local rotary, self_attention, views = require "rotary", require "self_attention", require "views"

local function fused(part, is_turned)
  local function view(tensor, layer)
    local groups, size = layer.kv_heads, layer.head_size
    local parts = { views.ungroup_rows(tensor, groups, layer.heads // groups * size, size, size) }
    return is_turned and views.adjacent_pairs(parts[part], layer) or parts[part]
  end
  return { "attention.wqkv", view = view }
end

return architecture {
  name = "internlm2",
  classes = { "InternLM2ForCausalLM" },
  extends = { decoder, rotary.full },
  settings = { rope_pairs = "adjacent" },
  tensors = {
    token_embd = "tok_embeddings",
    output = "output",
    attn_norm = "attention_norm",
    attn_q = fused(1, true),
    attn_k = fused(2, true),
    attn_v = fused(3),
    attn_output = "attention.wo",
    ffn_norm = "ffn_norm",
    ffn_gate = "feed_forward.w1",
    ffn_up = "feed_forward.w3",
    ffn_down = "feed_forward.w2",
  },

  forward = residual.pre_norm(self_attention.plain, blocks.gated_mlp),
}
