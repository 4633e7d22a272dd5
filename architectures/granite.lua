-- Granite: Llama with fixed scales on the embedding, the scores, each branch and the logits.
local blocks, decoder = require "blocks", require "decoder"
local rotary, views = require "rotary", require "views"

return architecture {
  name = "granite",
  classes = { "GraniteForCausalLM" },
  extends = { decoder, rotary.full },
  settings = {
    rope_pairs = "adjacent",
    embedding_scale = setting.number("embedding_scale", "embedding_multiplier", 1),
    attention_scale = setting.number("attention.scale", "attention_multiplier", 1),
    branch_scale = setting.number("residual_scale", "residual_multiplier", 1),
    logit_divisor = setting.number("logit_scale", "logits_scaling", 1),
    uses_rope = setting.flag("rope.scaling.finetuned", false, true),
    feed_forward = function() return blocks.gated_mlp end,
  },
  -- A Granite 4 with no Mamba layers is converted to this architecture, with all its keys.
  ignores = { "ssm.*", "expert_shared_feed_forward_length" },
  tensors = {
    attn_q = { "self_attn.q_proj", view = views.adjacent_pairs },
    attn_k = { "self_attn.k_proj", view = views.adjacent_pairs },
  },

  forward = function(m, tokens)
    local x = embed(m.token_embd, tokens) * m.embedding_scale
    for layer in m:layers() do
      local q, k, v = blocks.qkv(layer, rms_norm(x, layer.attn_norm, m.eps))
      if m.uses_rope then q, k = rope(q, m.rope), rope(k, m.rope) end
      x = x + layer.attn_output(blocks.attend(layer, q, k, v)) * m.branch_scale
      x = x + m.feed_forward(layer, rms_norm(x, layer.ffn_norm, m.eps)) * m.branch_scale
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps)) / m.logit_divisor
  end,
}
