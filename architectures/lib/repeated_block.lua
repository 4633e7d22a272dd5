-- A decoder that is one block repeated, and whose multi-token-prediction head is that block again.
local blocks, draft_head = require "blocks", require "draft_head"

---@param block fun(layer: Scope, x: Value): Value
---@return Family # With `forward` and `draft`.
return function(block)
  return {
    forward = function(m, tokens)
      local x = embed(m.token_embd, tokens)
      for layer in m:layers() do x = block(layer, x) end
      return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
    end,
    draft = draft_head.around(block),
  }
end
