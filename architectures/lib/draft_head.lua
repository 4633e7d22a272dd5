-- The multi-token-prediction head of DeepSeek, GLM and Qwen: one more block, which reads a token
-- and the final state of the token before it, and guesses the token after it.
local blocks = require "blocks"

local draft_head = {}

---@type Family
draft_head.family = {
  tensors = {
    draft_token_norm = { "enorm", gguf = "nextn.enorm" },
    draft_state_norm = { "hnorm", gguf = "nextn.hnorm" },
    draft_input = { "eh_proj", "fc", gguf = "nextn.eh_proj" },
    draft_output_norm = { "shared_head.norm", gguf = "nextn.shared_head_norm" },
    draft_embeddings = { "embed_tokens", gguf = "nextn.embed_tokens" },
    draft_output = { "shared_head.head", gguf = "nextn.shared_head_head" },
  },
}

local function head_layer(m)
  return m:layer(m.layer_count, {
    gguf_prefix = ("blk.%d."):format(m.layer_count),
    layer_prefix = { "mtp.layers.0.", "mtp.", ("layers.%d."):format(m.layer_count) },
  })
end

---Makes an architecture's `draft` from the function of one of its layers.
---@param block fun(layer: Scope, x: Value): Value
---@return fun(m: Scope, tokens: Value, previous: Value): Value, Value
function draft_head.around(block)
  return function(m, tokens, previous)
    local layer = head_layer(m)
    assert(layer:has "draft_input", "this checkpoint has no multi-token-prediction head")
    local x = embed(layer:has "draft_embeddings" and layer.draft_embeddings or m.token_embd, tokens)
    x = layer.draft_input(concat {
      rms_norm(x, layer.draft_token_norm, m.eps), rms_norm(previous, layer.draft_state_norm, m.eps),
    })
    local norm = layer:has "draft_output_norm" and layer.draft_output_norm or m.output_norm
    x = rms_norm(block(layer, x), norm, m.eps)
    return layer:has "draft_output" and layer.draft_output(x) or blocks.head(m, x), x
  end
end

return draft_head
