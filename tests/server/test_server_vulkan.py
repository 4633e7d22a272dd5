"""`myna serve --device vulkan` on Mesa's software driver, held to the reference back end."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from server_models import IDS, write_tokenizer

WIDTH = 32
PROMPT = "The tide comes in twice a day, and twice it goes out again, as the moon will have it."


def biased(shapes):
    weights = {f"{name}.weight": shape for name, shape in shapes.items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in shapes.items()}


def zamba2(state):
    inner, heads, channels = 2 * WIDTH, 4, 2 * WIDTH + 2 * state
    block, mixer = "layers.0.shared_transformer.", "layers.0.mamba_decoder.mamba."
    weights = {
        "embed_tokens": (len(IDS), WIDTH),
        "final_layernorm": (WIDTH,),
        "layers.0.linear": (WIDTH, WIDTH),
        "layers.0.mamba_decoder.input_layernorm": (WIDTH,),
        block + "input_layernorm": (inner,),
        block + "pre_ff_layernorm": (WIDTH,),
        block + "self_attn.o_proj": (WIDTH, inner),
        block + "feed_forward.gate_up_proj": (2 * inner, WIDTH),
        block + "feed_forward.gate_up_proj_adapter_list.0.0": (4, WIDTH),
        block + "feed_forward.gate_up_proj_adapter_list.0.1": (2 * inner, 4),
        block + "feed_forward.down_proj": (WIDTH, inner),
        mixer + "in_proj": (inner + channels + heads, WIDTH),
        mixer + "norm": (inner,),
        mixer + "out_proj": (WIDTH, inner),
    } | {f"{block}self_attn.{part}_proj": (inner, inner) for part in "qkv"}
    shapes = {f"{name}.weight": shape for name, shape in weights.items()}
    shapes |= biased({mixer + "conv1d": (channels, 1, 4)})
    shapes |= {mixer + name: (heads,) for name in ["A_log", "D", "dt_bias"]}
    config = {"mamba_d_state": state, "n_mamba_heads": heads, "adapter_rank": 4}
    config |= {"layers_block_type": ["hybrid"], "intermediate_size": inner, "num_hidden_layers": 1}
    return "Zamba2ForCausalLM", "model.", shapes, config


def opt():
    parts = {f"self_attn.{part}_proj": (WIDTH, WIDTH) for part in ["q", "k", "v", "out"]}
    parts |= {"self_attn_layer_norm": (WIDTH,), "final_layer_norm": (WIDTH,)}
    parts |= {"fc1": (4 * WIDTH, WIDTH), "fc2": (WIDTH, 4 * WIDTH)}
    shapes = biased({f"layers.0.{name}": shape for name, shape in parts.items()})
    shapes |= biased({"final_layer_norm": (WIDTH,)})
    shapes |= {"embed_tokens.weight": (len(IDS), WIDTH), "embed_positions.weight": (514, WIDTH)}
    return "OPTForCausalLM", "model.decoder.", shapes, {"num_hidden_layers": 1}


def gpt_neo():
    parts = biased({"ln_1": (WIDTH,), "ln_2": (WIDTH,), "attn.attention.out_proj": (WIDTH, WIDTH)})
    parts |= biased({"mlp.c_fc": (4 * WIDTH, WIDTH), "mlp.c_proj": (WIDTH, 4 * WIDTH)})
    parts |= {f"attn.attention.{part}_proj.weight": (WIDTH, WIDTH) for part in "qkv"}
    shapes = {f"h.{layer}.{name}": shape for layer in [0, 1] for name, shape in parts.items()}
    shapes |= biased({"ln_f": (WIDTH,)})
    shapes |= {"wte.weight": (len(IDS), WIDTH), "wpe.weight": (512, WIDTH)}
    return "GPTNeoForCausalLM", "transformer.", shapes, {"num_layers": 2, "window_size": 16}


def write_checkpoint(folder, class_name, prefix, shapes, config):
    folder.mkdir()
    write_tokenizer(folder)
    random = np.random.default_rng(0)
    tensors = {
        prefix + name: random.normal(0, shape[-1] ** -0.5 if shape[1:] else 1, shape).astype("f4")
        for name, shape in shapes.items()
    }
    save_file(tensors, folder / "model.safetensors")
    common = {"architectures": [class_name], "hidden_size": WIDTH, "num_attention_heads": 4}
    common |= {"vocab_size": len(IDS), "max_position_embeddings": 512}
    (folder / "config.json").write_text(json.dumps(common | config))
    return folder


@pytest.fixture(scope="module")
def faulty(lavapipe, tmp_path_factory):
    """The variables that put vulkan_faults.cc before the driver."""
    variables = lavapipe()
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    source = Path(__file__).parent.parent / "backends/vulkan_faults.cc"
    flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", "-lvulkan", "-o", library]
    subprocess.run(["c++", source, *flags], check=True)
    return variables | {"LD_PRELOAD": str(library)}


def assert_agrees(server, reference, prompt=PROMPT):
    found, expected = (each.probe(prompt=prompt, ignore_eos=True) for each in (server, reference))
    assert [step["id"] for step in found] == [step["id"] for step in expected]
    scores = [step["logprob"] for step in expected]
    assert [step["logprob"] for step in found] == pytest.approx(scores, abs=0.02)


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(zamba2(64), id="zamba2-64"),
        pytest.param(zamba2(128), id="zamba2-128", marks=pytest.mark.slow),
        pytest.param(opt(), id="opt", marks=pytest.mark.slow),
        pytest.param(gpt_neo(), id="gpt-neo", marks=pytest.mark.slow),
    ],
)
def test_answers_as_the_reference_does(start, lavapipe, tmp_path, capfd, model):
    folder = write_checkpoint(tmp_path / "model", *model)
    server = start("-dev", "vulkan", "-c", 512, model=folder, variables=lavapipe())
    reference = start("-dev", "reference", "-c", 512, model=folder)
    assert_agrees(server, reference)
    # This one goes on from the state that the first left in the cache.
    assert_agrees(server, reference, PROMPT + "Oh?")
    assert server.metric("cached_tokens_total") > 0
    server.stop()
    assert capfd.readouterr().out == ""


def test_weights_and_caches_may_exceed_the_largest_allocation(start, faulty, capfd):
    # The table of embeddings has 110 KiB, and each cache 128 KiB.
    flags = ["-c", 2048, "-ub", 6, "-np", 1]
    small = faulty | {"LARGEST_ALLOCATION": str(64 << 10)}
    server = start("-dev", "vulkan", *flags, model="dense", variables=small)
    assert_agrees(server, start("-dev", "reference", *flags, model="dense"), PROMPT * 14)
    server.stop()
    assert capfd.readouterr().out == ""


def test_a_lost_device_ends_requests_with_its_name(start, faulty, tmp_path):
    server = start("-dev", "vulkan", "-c", 512, variables=faulty | {"FAULTS": str(tmp_path)})
    (tmp_path / "lost").touch()
    for _ in range(2):
        refusal = server.json("/completion", {"prompt": "a", "n_predict": 2}, status=500)
        assert "the Vulkan device was lost" in refusal["error"]["message"]
    server.wait_until_idle()


def test_a_failed_allocation_ends_only_its_request(start, faulty, tmp_path):
    server = start("-dev", "vulkan", "-c", 512, variables=faulty | {"FAULTS": str(tmp_path)})
    request = {"prompt": "<cue:count>", "n_predict": 3, "temperature": 0}
    (tmp_path / "full").touch()
    refusal = server.json("/completion", request, status=503)
    assert "the Vulkan device has no room" in refusal["error"]["message"]
    (tmp_path / "full").unlink()
    assert server.json("/completion", request)["content"].startswith("one t")
