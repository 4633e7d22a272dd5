-- Wires an architecture's `draft` function into the program. The head reads the final state of the
-- token before its own from a cache, so all that it knows lies in the sequence's pages.
local checks = require "checks"

local drafting = {}

local function final_states(model) return model:cache { name = "final_states" } end

local function run_head(architecture, model, tokens)
  local previous = final_states(model):read(native.positions() - 1):flatten()
  local logits, state = architecture.draft(model, tokens, previous)
  if type(logits) ~= "userdata" or type(state) ~= "userdata" then
    checks.fail("draft must return the logits, and the state that they are made from")
  end
  return logits, state
end

---Runs the head over the tokens of "generate", of which only its writes to caches are kept.
---@param loading Loading
---@param model table
---@param tokens Value
function drafting.follow(loading, model, tokens)
  if not (loading.architecture.draft and loading.final_state) then
    checks.fail("%s has no multi-token-prediction head", loading.architecture.name)
  end
  final_states(model):append(loading.final_state:reshape(1, -1))
  run_head(loading.architecture, model, tokens)
  -- A GGUF counts the head among its blocks.
  if not loading.settings.options.is_gguf then
    native.set_metadata(loading.settings:full_key "block_count", model.layer_count + 1)
    native.set_metadata(loading.settings:full_key "nextn_predict_layers", 1)
  end
end

---The body of the entry point "draft". The head's own state stands in for the model's, until
---"generate" reads the same position.
---@param architecture Architecture
---@return fun(model: table, tokens: Value): Value
function drafting.entry(architecture)
  return function(model, tokens)
    local logits, state = run_head(architecture, model, tokens)
    final_states(model):append(state:reshape(1, -1))
    return native.select_outputs(logits)
  end
end

return drafting
