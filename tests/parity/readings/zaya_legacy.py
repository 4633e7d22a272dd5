"""transformers' ZAYA1, stored as the base and legacy checkpoints are: a layer for attention, then
one for the experts."""

import torch
import transformers

ATTENTION = {
    "input_layernorm": "input_norm",
    "qkv_proj.q_proj": "qkv.linear_q",
    "qkv_proj.k_proj": "qkv.linear_k",
    "qkv_proj.v_proj_current": "qkv.val_proj1",
    "qkv_proj.v_proj_delayed": "qkv.val_proj2",
    "qkv_proj.conv_qk_depthwise": "qkv.conv_qk.0",
    "qkv_proj.conv_qk_grouped": "qkv.conv_qk.1",
    "qk_norm.temp": "qkv.temp",
    "o_proj": "o_proj",
}
EXPERTS = {
    "post_attention_residual_scale": "res_scale",
    "post_attention_layernorm": "input_norm",
    "mlp.gate.router_mlp.norm": "zaya_block.router.rmsnorm_eda",
    "mlp.gate.router_mlp.fc1": "zaya_block.router.router_mlp.0",
    "mlp.gate.router_mlp.fc2": "zaya_block.router.router_mlp.2",
    "mlp.gate.router_mlp.out_proj": "zaya_block.router.router_mlp.4",
    "mlp.gate": "zaya_block.router",
}
NEXT = {"post_mlp_residual_scale": "res_scale"}
STACKS = {"mlp.experts.gate_up_proj": "linear_fc1", "mlp.experts.down_proj": "linear_fc2"}
WHOLE = {
    "embed_tokens.weight": "embed_tokens.weight",
    "norm.weight": "final_norm.weight",
    "input_hidden_states_scale": "layers.0.res_scale.hidden_states_scale",
    "input_hidden_states_bias": "layers.0.res_scale.hidden_states_bias",
}


class Model(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        options = config | {"attn_implementation": "eager"}
        self.whole = transformers.ZayaForCausalLM(transformers.ZayaConfig(**options))
        config.update(num_hidden_layers=2 * len(self.layers), rope_theta=5e6)
        if window := config.pop("sliding_window", None):
            slides = [kind == "hybrid_sliding" for kind in config.pop("layer_types")]
            config["swa_layers"] = [size for on in slides for size in (on * (window - 1), 0)]
            config["swa_rotary_base"] = 1e4

    @property
    def layers(self):
        return self.whole.model.layers

    def forward(self, tokens):
        return self.whole(tokens[None], use_cache=False).logits[0]

    def renamed(self, index, name, tensor):
        if name in STACKS:
            prefix = f"layers.{2 * index + 1}.zaya_block.experts.local_experts"
            return {f"{prefix}.{n}.{STACKS[name]}.weight": t.clone() for n, t in enumerate(tensor)}
        for half, names in enumerate((ATTENTION, EXPERTS, NEXT)):
            for new, old in names.items():
                if new in name:
                    place = 2 * index + half
                    prefix = f"layers.{place}." if place < 2 * len(self.layers) else ""
                    return {prefix + name.replace(new, old): tensor}
        raise KeyError(name)

    def checkpoint(self):
        stored = self.whole.model.state_dict()
        tensors = {old: stored[new] for new, old in WHOLE.items()}
        for index, layer in enumerate(self.layers):
            for name, tensor in layer.state_dict().items():
                tensors |= self.renamed(index, name, tensor)
        return {f"model.{name}": tensor for name, tensor in tensors.items()}
