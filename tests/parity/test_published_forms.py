"""Forms of published checkpoints that transformers does not save, and options that are refused."""

import json

import pytest
from checkpoint_edits import edit_config, edit_tensors


@pytest.mark.parametrize(
    ("architecture", "class_name", "changes", "cause"),
    [
        ("gemma3", "Gemma3ForCausalLM", {"is_causal": False}, None),
        ("gemma4", "Gemma4ForCausalLM", {"use_bidirectional_attention": "all"}, None),
        ("gemma4", "Gemma4ForCausalLM", {"per_layer_config": {"1": {"odd": 1}}}, "odd"),
        ("gemma3n", "Gemma3nForCausalLM", {"altup_active_idx": 1}, None),
        ("llama4", "Llama4ForCausalLM", {"num_experts_per_tok": 2}, None),
        ("laguna", "LagunaForCausalLM", {"moe_router_logit_softcapping": 5.0}, None),
        ("hunyuan-dense", "HunYuanDenseV1ForCausalLM", {"use_cla": True}, None),
        ("mpt", "MptForCausalLM", {"attn_config": {"prefix_lm": True}}, "prefix_lm"),
        ("mpt", "MptForCausalLM", {"attn_config": {"alibi": False}}, "alibi"),
        ("bart", "BartForConditionalGeneration", {"model_type": "led"}, "model_type 'led'"),
        ("llama", "LlamaForCausalLM", {"text_config": {"model_type": "gemma"}}, "model_type"),
        (
            "bitnet",
            "BitNetForCausalLM",
            {"quantization_config": {"quant_method": "bitnet", "quantization_mode": "online"}},
            "quantization_mode",
        ),
    ],
)
def test_option_is_refused_by_name(architecture, class_name, changes, cause, checkpoint, run_myna):
    folder = checkpoint(architecture, f"{class_name}-base")
    edit_config(folder, changes)
    assert (cause or next(iter(changes))) in run_myna("info", folder, status=1)


def agrees(verifier, architecture, folder):
    recording = folder.parent / "recording"
    return not verifier.replay(architecture, folder, recording, "--max-error", "1e-3")["fault"]


def test_qwen3_vl_experts_stored_as_inputs_by_outputs(checkpoint, verifier):
    def turn_experts(tensors):
        for name in [name for name in tensors if ".experts." in name]:
            tensors[name] = tensors[name].swapaxes(1, 2).copy()

    folder = checkpoint("qwen3vlmoe", "Qwen3VLMoeForConditionalGeneration-base")
    edit_tensors(folder, turn_experts)
    assert agrees(verifier, "qwen3vlmoe", folder)


def test_qwen2_vl_with_a_flat_config(checkpoint, verifier):
    folder = checkpoint("qwen2vl", "Qwen2_5_VLForConditionalGeneration-base")
    text = json.loads((folder / "config.json").read_text())["text_config"]
    old = {"rope_theta": 500.0, "rope_scaling": {"type": "mrope", "mrope_section": [2, 1, 1]}}
    old |= {"model_type": "qwen2_5_vl", "sliding_window": 8, "use_sliding_window": False}
    edit_config(folder, text | old, ["text_config", "rope_parameters", "layer_types"])
    assert agrees(verifier, "qwen2vl", folder)


def test_a_decoder_whose_config_lifts_the_causal_mask(checkpoint, verifier, run_myna):
    import record_reference

    folder = checkpoint("llama", "MistralForCausalLM-window")
    edit_config(folder, {"is_causal": False})
    record_reference.record(folder, folder.parent / "recording")
    run_myna("convert", folder, "-o", folder.parent / "model.gguf")
    assert agrees(verifier, "llama", folder)
    assert agrees(verifier, "llama", folder.parent / "model.gguf")


def test_refined_web_config(checkpoint, verifier):
    folder = checkpoint("falcon", "FalconForCausalLM-new")
    old = {"architectures": ["RWForCausalLM"], "model_type": "RefinedWeb", "n_head": 4}
    later = ["num_attention_heads", "num_hidden_layers", "num_kv_heads", "new_decoder_architecture"]
    edit_config(folder, old | {"n_head_kv": 2, "n_layer": 2}, [*later, "rope_parameters"])
    assert agrees(verifier, "falcon", folder)


def test_gemma4_with_projections_for_layers_that_share_a_cache(checkpoint, verifier):
    def add_projections(tensors):
        for name in ("k_proj", "v_proj", "k_norm"):
            stored = tensors[f"model.layers.0.self_attn.{name}.weight"]
            tensors[f"model.layers.2.self_attn.{name}.weight"] = -stored

    folder = checkpoint("gemma4", "Gemma4ForCausalLM-base")
    edit_tensors(folder, add_projections)
    assert agrees(verifier, "gemma4", folder)
