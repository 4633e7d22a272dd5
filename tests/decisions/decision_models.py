"""Makes a tiny model of each decision family with random weights, and its reference."""

import functools
import json
import re
import string
from pathlib import Path

import decision_references
import gguf
import torch
import transformers
from decision_networks import JointHead, MarkerHead
from decision_references import LAYA_BUDGET, Reference
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

WIDTH, CONTEXT = 32, 4096
SPECIAL_TOKENS = [
    *(f"<|{name}|>" for name in ["im_start", "im_end", "box_start", "box_end"]),
    *(f"<|fim_{name}|>" for name in ["prefix", "middle", "suffix"]),
    *["[CLS]", "[SEP]", "[MASK]", "<think>", "</think>"],
]
# It always opens the reasoning, which a decision must close.
CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n<think>{{ '\\n' }}"
)
JULIA_TEMPLATE = (
    "{% macro s(x) %}{{ x if x is string else x | tojson }}{% endmacro %}"
    "[CLS]{{ type }} question: {{ s(instructions) }}[SEP]"
    "{% for o in options %}[MASK] {{ s(o.description or o.key) }}{% endfor %}"
    "[SEP]{{ s(state) }}[SEP]"
)
TEMPERATURES = {
    "openjev": {"choice": 0.85, "score": 0.85, "noul": 1.55},
    "lev": {"choice": 1.4, "choice.small": 1.1, "choice.large": 1.9, "noul.small": 0.7},
    "kev": {"choice": 2.3, "score": 2.3, "noul": 2.3},
    "laya": {"choice": 1.3, "choice.3_5": 0.6, "choice.11": 2.0, "score.3_5": 0.8, "noul.2": 1.7},
}
HEAD_CONFIG = {"hidden_size": WIDTH, "width": 16, "routing_layers": 2, "layers": 2, "heads": 4}
HEAD_CONFIG["feedforward"] = 24

# From PyTorch's names to GGUF's, in order.
DECODER_NAMES = """
    model.embed_tokens=token_embd model.norm=output_norm lm_head=output model.layers=blk
    input_layernorm=attn_norm post_attention_layernorm=post_attention_norm
    self_attn.o_proj=attn_output self_attn.(.)_proj=attn_\\1 self_attn.(.)_norm=attn_\\1_norm
    mlp.(.*)_proj=ffn_\\1 linear_attn.in_proj_qkv=attn_qkv linear_attn.in_proj_z=attn_gate
    linear_attn.in_proj_a=ssm_alpha linear_attn.in_proj_b=ssm_beta linear_attn.dt_bias=ssm_dt.bias
    linear_attn.A_log=ssm_a linear_attn.out_proj=ssm_out linear_attn.=ssm_"""
ENCODER_NAMES = """
    embeddings.tok_embeddings=token_embd embeddings.norm=token_embd_norm final_norm=output_norm
    layers=blk attn.Wqkv=attn_qkv attn.Wo=attn_output mlp_norm=ffn_norm mlp.Wi=ffn_up
    mlp.Wo=ffn_down"""
MARKER_HEAD_NAMES = """
    ^types=token_types ^norm=cls.norm scorer.0=cls scorer.3=cls.output layers.0=blk.3 layers.1=blk.4
    norm1=attn_norm norm2=ffn_norm self_attn.in_proj_=attn_qkv. self_attn.out_proj=attn_output
    linear1=ffn_up linear2=ffn_down"""
JOINT_HEAD_NAMES = """
    ^(.*)_projection=decision.proj_\\1 ^(\\w*_norm)=decision.\\1 type_embedding=token_types
    residual_scorer.0=decision.scorer residual_scorer.3=decision.scorer_out
    evidence_layers=dec.blk layers.0=dec.blk.2 layers.1=dec.blk.3 query_norm|norm2=cross_attn_norm
    memory_norm=cross_attn_norm_kv feedforward_norm|norm3=ffn_norm norm1=attn_norm
    feedforward.0|linear1=ffn_up feedforward.3|linear2=ffn_down self_attn=attn
    attention|multihead_attn=cross_attn .out_proj=_o"""


def renamed(tensors, rules):
    for pattern, replacement in (rule.split("=") for rule in rules.split()):
        tensors = {re.sub(pattern, replacement, name): x for name, x in tensors.items()}
    return tensors


@functools.cache
def tiny_tokenizer():
    """Trained on the references' source, so that the words of the prompts are single tokens."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=2000,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    source = Path(decision_references.__file__).read_text().replace("\\n", "\n")
    codes = [a + b for a in "AB" for b in string.ascii_uppercase[::2]]
    tokenizer.train_from_iterator([source, " A B", *codes], trainer)
    return tokenizer


def randomised(module):
    generator = torch.Generator().manual_seed(sum(x.numel() for x in module.parameters()))
    for name, parameter in module.requires_grad_(False).named_parameters():
        noise = torch.randn(parameter.shape, generator=generator)
        if parameter.ndim == 2:
            # Scores that lie far apart show an error most.
            parameter.copy_(noise * parameter.shape[1] ** -0.5 * (8 if "scorer.3" in name else 1))
        else:
            parameter.copy_(noise * 0.3 + (0 if name.endswith("bias") else 1))
    return module.eval()


@functools.cache
def tiny_decoder():
    config = transformers.Qwen3_5TextConfig(
        vocab_size=tiny_tokenizer().get_vocab_size(),
        hidden_size=WIDTH,
        intermediate_size=48,
        num_hidden_layers=2,
        layer_types=["linear_attention", "full_attention"],
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=16,
        linear_num_key_heads=2,
        linear_num_value_heads=2,
        linear_key_head_dim=8,
        linear_value_head_dim=8,
        max_position_embeddings=CONTEXT,
        tie_word_embeddings=False,
    )
    return randomised(transformers.Qwen3_5ForCausalLM(config))


def decoder_file():
    """Its GGUF keys and tensors."""
    keys = {"block_count": 2, "feed_forward_length": 48, "attention.layer_norm_rms_epsilon": 1e-6}
    keys |= {"attention.head_count": 2, "attention.head_count_kv": 1, "attention.key_length": 16}
    keys |= {"rope.dimension_count": 4, "rope.freq_base": 10000.0, "ssm.conv_kernel": 4}
    keys |= {"ssm.time_step_rank": 2, "ssm.group_count": 2, "ssm.state_size": 8}
    tensors = renamed(tiny_decoder().state_dict(), DECODER_NAMES)
    for name, x in tensors.items():
        is_offset = "norm" in name and "ssm" not in name
        tensors[name] = -x.exp() if name.endswith("ssm_a") else x.squeeze() + is_offset
    return keys | {"ssm.inner_size": 16}, tensors


def write_gguf(path, architecture, keys, tensors, template=None):
    writer = gguf.GGUFWriter(path, architecture)
    for key, value in (keys | {"embedding_length": WIDTH, "context_length": CONTEXT}).items():
        add = {int: writer.add_uint32, float: writer.add_float32, str: writer.add_string}
        add[type(value)](f"{architecture}.{key}", value)
    words = json.loads(tiny_tokenizer().to_str())["model"]
    tokens = sorted(words["vocab"], key=words["vocab"].get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types([3 if token in SPECIAL_TOKENS else 1 for token in tokens])
    writer.add_token_merges([" ".join(pair) for pair in words["merges"]])
    writer.add_chat_template(CHAT_TEMPLATE)
    if template:
        writer.add_string("tokenizer.chat_template.systemone", template)
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor.contiguous().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def decision_keys(family):
    temperatures = TEMPERATURES.get(family, {})
    keys = {f"decision.temperature.{name}": value for name, value in temperatures.items()}
    return keys | {"decision.type": family}


def make_causal(path, family):
    keys, tensors = decoder_file()
    head = randomised(torch.nn.Linear(WIDTH, 24))
    if family == "kev":
        keys["embedding_length_out"] = 24
        tensors |= {f"cls.output.{name}": x for name, x in head.state_dict().items()}
    write_gguf(path, "qwen35", keys if family == "chat" else keys | decision_keys(family), tensors)
    return Reference(tiny_tokenizer(), tiny_decoder(), head, TEMPERATURES.get(family))


def make_clef(path):
    head = randomised(JointHead(**HEAD_CONFIG))
    if path.suffix != ".gguf":
        tiny_decoder().save_pretrained(path)
        tiny_tokenizer().save(str(path / "tokenizer.json"))
        save_file(head.state_dict(), path / "joint_head.safetensors")
        (path / "joint_head_config.json").write_text(json.dumps(HEAD_CONFIG))
        return Reference(tiny_tokenizer(), tiny_decoder(), head)

    keys, tensors = decoder_file()
    keys |= {"decision.routing_block_count": 2, "decision.block_count": 2, "decision.head_count": 4}
    keys |= decision_keys("clef") | {"attention.layer_norm_epsilon": 1e-5}
    tensors["decision.scales"] = head.scales()
    for name, x in renamed(head.state_dict(), JOINT_HEAD_NAMES).items():
        if ".in_proj_" in name:
            thirds = zip("qkv", x.chunk(3), strict=True)
            tensors |= {name.replace(".in_proj_", f"_{part}."): third for part, third in thirds}
        elif x.ndim > 0:
            tensors[name] = x
    write_gguf(path, "clef", keys, tensors)
    return Reference(tiny_tokenizer(), tiny_decoder(), head)


def make_laya(path, template):
    config = transformers.ModernBertConfig(
        vocab_size=tiny_tokenizer().get_vocab_size(),
        hidden_size=WIDTH,
        intermediate_size=24,
        num_hidden_layers=3,
        num_attention_heads=2,
        local_attention=16,
        **{f"{name}_token_id": 0 for name in ["pad", "bos", "eos", "cls", "sep"]},
    )
    encoder = randomised(transformers.ModernBertModel(config))
    head = randomised(MarkerHead(WIDTH, heads=2, layers=2))
    keys = {"block_count": 5, "attention.head_count": 2, "attention.layer_norm_epsilon": 1e-5}
    keys |= {"attention.sliding_window": 16, "attention.sliding_window_pattern": 3}
    keys |= {"rope.freq_base": 160000.0, "rope.freq_base_swa": 10000.0, "feed_forward_length": 24}
    keys |= {"decision.block_count": 2, "decision.max_head_tokens": LAYA_BUDGET}
    tensors = renamed(encoder.state_dict(), ENCODER_NAMES)
    tensors |= renamed(head.state_dict(), MARKER_HEAD_NAMES)
    write_gguf(path, "modern-bert", keys | decision_keys("laya"), tensors, template)
    return Reference(tiny_tokenizer(), encoder, head, TEMPERATURES["laya"])


def make_model(path):
    """Writes the model of the family that the path names, and gives its reference."""
    if path.stem == "clef":
        return make_clef(path)
    if path.stem in ("laya", "julia"):
        return make_laya(path, JULIA_TEMPLATE if path.stem == "julia" else None)
    return make_causal(path, path.stem)
