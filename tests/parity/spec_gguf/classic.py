"""OPT, GPT-Neo, GPT-J and CodeGen."""

from spec_gguf.writer import Conversion, base_keys

WHOLE = {"token_embd": "wte", "position_embd": "wpe", "output_norm": "ln_f", "output": "lm_head"}
EPSILON = {"attention.layer_norm_epsilon": 1e-5}


def attention_names(block):
    names = {f"attn_{part}": f"{block}.{part}_proj" for part in "qkv"}
    return names | {"attn_output": f"{block}.out_proj"}


def opt(folder, output):
    model = Conversion(folder, "model.decoder.")
    c = model.config
    model.move({"token_embd": "embed_tokens", "output_norm": "final_layer_norm"})
    model.move({"position_embd": "embed_positions"}, change=lambda rows: rows[2:])
    names = attention_names("self_attn") | {"ffn_up": "fc1", "ffn_down": "fc2"}
    names |= {"attn_norm": "self_attn_layer_norm", "ffn_norm": "final_layer_norm"}
    for index in range(c.num_hidden_layers):
        model.move(names, f"layers.{index}.", f"blk.{index}.")
    keys = base_keys(c.num_hidden_layers, c.hidden_size, c.ffn_dim, c.num_attention_heads)
    model.write(output, "opt", keys | EPSILON)


def gptneo(folder, output):
    model = Conversion(folder, "transformer.")
    c = model.config
    model.move(WHOLE)
    names = attention_names("attn.attention") | {"attn_norm": "ln_1", "ffn_norm": "ln_2"}
    names |= {"ffn_up": "mlp.c_fc", "ffn_down": "mlp.c_proj"}
    for index in range(c.num_layers):
        model.move(names, f"h.{index}.", f"blk.{index}.")
    keys = base_keys(c.num_layers, c.hidden_size, 4 * c.hidden_size, c.num_heads)
    model.write(output, "gptneo", keys | EPSILON | {"attention.sliding_window": c.window_size})


def unsharded(rows):
    shards = rows.reshape(4, 3, -1, rows.shape[-1])
    return shards[:, [0, 2, 1]].swapaxes(0, 1).reshape(rows.shape)


def gptj(folder, output, architecture="gptj"):
    model = Conversion(folder, "transformer.")
    c = model.config
    model.move(WHOLE)
    names = attention_names("attn") | {"attn_norm": "ln_1"}
    names |= {"ffn_up": "mlp.fc_in", "ffn_down": "mlp.fc_out"}
    for index in range(c.n_layer):
        model.move(names, f"h.{index}.", f"blk.{index}.")
        model.move({"attn_qkv": "attn.qkv_proj"}, f"h.{index}.", f"blk.{index}.", unsharded)
    if "output.weight" not in model.tensors:
        model.tensors["output.weight"] = model.tensors["token_embd.weight"]
    keys = base_keys(c.n_layer, c.n_embd, 4 * c.n_embd, c.n_head) | EPSILON
    if c.rotary_dim < c.n_embd // c.n_head:
        keys["rope.dimension_count"] = c.rotary_dim
    model.write(output, architecture, keys)


def codegen(folder, output):
    gptj(folder, output, "codegen")
