-- Mamba: a selective scan in every layer, and no attention. FalconMamba normalises its inputs.
local blocks, decoder, state_space = require "blocks", require "decoder", require "state_space"

local function is_falcon(config) return config.model_type == "falcon_mamba" end

return architecture {
  name = "mamba",
  classes = { "MambaForCausalLM", "MambaModel", "FalconMambaForCausalLM" },
  extends = { decoder, state_space.family "mixer.", state_space.first_version, state_space.alone },
  settings = {
    scan_width = setting.count("ssm.inner_size", { "intermediate_size", "d_inner" },
      function(m) return 2 * m.width end),
    normalises_inputs = setting.flag("ssm.dt_b_c_rms", is_falcon, false),
    input_eps = setting.number("myna.input_eps", "mixer_rms_eps", 1e-6),
  },
  defaults = { scan_state = 16 },

  forward = function(m, tokens)
    local function normalised(step, b, c)
      local eps = m.input_eps
      return rms_norm(step, nil, eps), rms_norm(b, nil, eps), rms_norm(c, nil, eps)
    end
    local x = embed(m.token_embd, tokens)
    for layer in m:layers() do
      local normed = rms_norm(x, layer.attn_norm, m.eps)
      x = x + state_space.mamba(layer, normed, m.normalises_inputs and normalised)
    end
    return blocks.head(m, rms_norm(x, m.output_norm, m.eps))
  end,
}
