-- The options that a checkpoint states, and the check that none which matters went unread.
-- Published checkpoints carry many keys that mean nothing to inference, so only those known to
-- change the mathematics of some model stop a load.
local checks = require "checks"

-- With the value at which each does nothing, besides false, null and an empty list.
local config_options = {
  add_cross_attention = false, alibi = false, attention_chunk_size = 0,
  attention_multiplier = false, attn_logit_softcapping = 0, clip_qkv = 0,
  dual_chunk_attention_config = false, embedding_multiplier = 1, final_logit_softcapping = 0,
  hidden_act = false, logit_scale = 1, logits_scaling = 1, num_experts = 0, num_local_experts = 0,
  partial_rotary_factor = 1, pruned_heads = false, qk_layernorm = false, residual_multiplier = 1,
  rope_interleaved = false, rope_parameters = false, rope_scaling = false, rotary_pct = 1,
  scale_attn_by_inverse_layer_idx = false, scale_depth = false, scale_emb = 1,
  scale_embedding = false, sliding_window = 0, use_bidirectional_attention = false,
  use_parallel_residual = false, use_qk_norm = false, use_sliding_window = false,
}
local gguf_options = {
  ["attention.clamp_kqv"] = 0, ["attention.max_alibi_bias"] = 0, ["attention.scale"] = 0,
  ["attention.causal"] = true, ["attention.sliding_window"] = 0, attn_logit_softcapping = 0,
  embedding_scale = 1, final_logit_softcapping = 0, logit_scale = 1, residual_scale = 1,
}
-- Keys that describe a file or repeat what its tensors show.
local gguf_remarks = {
  "vocab_size", "pooling_type", "classifier.*", "rope.scaling.finetuned", "*_layer_mapping",
  "deepstack_mapping", "n_deepstack_layers",
}

---@class Options
---@field is_gguf boolean
---@field name string The GGUF name of the architecture, with which its keys begin.
---@field values table Notes each key that is read.
local Options = {}
Options.__index = Options

local function has_effect(value, idle)
  return value and value ~= idle and not (type(value) == "table" and next(value) == nil)
end

local function matches_any(key, patterns)
  for _, pattern in ipairs(patterns) do
    if checks.matches(key, pattern) then return true end
  end
  return false
end

---@param architecture Architecture
function Options:check_required(architecture)
  if self.is_gguf then return end
  for _, key in ipairs(checks.sorted_keys(architecture.requires)) do
    local value, wanted = self.values[key], architecture.requires[key]
    if value ~= nil and value ~= wanted and (wanted or has_effect(value)) then
      checks.fail("config.json sets %s to %s, and %s handles only %s", key,
        type(value) == "table" and "a list" or tostring(value), architecture.name, tostring(wanted))
    end
  end
end

function Options:check_gguf_key(key, architecture)
  if string.find(key, "^myna%.") then
    checks.fail("the GGUF key %s is unknown; a later myna or another file may have written it", key)
  end
  local prefix = self.name .. "."
  if string.sub(key, 1, #prefix) ~= prefix then return end
  local name, value = string.sub(key, #prefix + 1), self.stated[key]
  if matches_any(name, architecture.ignores) or matches_any(name, gguf_remarks) then return end
  if value == gguf_options[name] then return end
  if gguf_options[name] and (name == "attention.causal" or has_effect(value, 0)) then
    checks.fail("the GGUF key %s changes the mathematics, and no setting reads it", key)
  end
  if has_effect(value, 0) then
    native.warn(string.format("%s does not read the GGUF key %s", architecture.file, key))
  end
end

---@param architecture Architecture
function Options:check_unread(architecture)
  for _, key in ipairs(checks.sorted_keys(self.stated)) do
    if not self.read[key] and self.is_gguf then
      self:check_gguf_key(key, architecture)
    elseif not self.read[key] and config_options[key] ~= nil
      and has_effect(self.stated[key], config_options[key])
      and not matches_any(key, architecture.ignores) then
      checks.fail("config.json sets %s, which changes the mathematics and which %s does not "
        .. "handle; read it in a setting, or list it in 'ignores'", key, architecture.name)
    end
  end
end

-- A model with images or sound keeps its language model's options in text_config.
local function flattened(config)
  local options = {}
  for key, value in pairs(config) do options[key] = value end
  if type(config.text_config) ~= "table" then return options end
  for key in pairs(config_options) do options[key] = nil end
  for key, value in pairs(config.text_config) do options[key] = value end
  options.tie_word_embeddings = config.tie_word_embeddings or options.tie_word_embeddings
  return options
end

---@param stated table config.json, or the keys of a GGUF file.
---@param is_gguf boolean
---@return Options
return function(stated, is_gguf)
  local options = { is_gguf = is_gguf, stated = is_gguf and stated or flattened(stated), read = {} }
  options.values = setmetatable({}, {
    __index = function(_, key)
      options.read[key] = true
      return options.stated[key]
    end,
  })
  return setmetatable(options, Options)
end
