"""Whole replies of `myna run`, from the cases' checkpoints."""

import json
import re
import shutil
import subprocess

import pytest
from checkpoint_edits import edit_config, edit_tensors

LETTERS = "".join(chr(0x100 + token) for token in range(96))
PROMPT = LETTERS[10:30] * 3


@pytest.fixture
def reply(myna):
    def run(model, *flags):
        words = ["run", model, "-no-cnv", "--no-display-prompt", "-p", PROMPT, "--temp", 0, *flags]
        command = [myna, *map(str, words), "--device", "cpu", "-t", "1", "-c", "256"]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return [LETTERS.index(letter) for letter in result.stdout.strip()], result.stderr

    return run


def with_letters(folder):
    """Each token is a letter, and none ends a reply."""
    words = {"type": "BPE", "vocab": {letter: i for i, letter in enumerate(LETTERS)}, "merges": []}
    tokenizer = {"model": words, "added_tokens": [], "decoder": {"type": "Fuse"}}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "generation_config.json").write_text("{}")
    edit_config(folder, {}, ["eos_token_id"])
    return folder


@pytest.mark.parametrize(
    ("architecture", "case"),
    [("zamba2", "Zamba2ForCausalLM-base"), ("qwen35", "Qwen3_5ForCausalLM-base")],
)
def test_drafts_leave_a_hybrid_s_greedy_reply_alone(architecture, case, checkpoint, reply):
    def blur_the_head(tensors):
        name = next(n for n in tensors if re.fullmatch(r"model\.(norm|final_layernorm)\.weight", n))
        tensors[name][::4] *= 2

    model = with_letters(checkpoint(architecture, case))
    sibling = shutil.copytree(model, model.with_name("sibling"))
    edit_tensors(sibling, blur_the_head)
    # With only three likely letters, the reply repeats itself in part.
    flags = ["-n", 150, "-l", "5+50", "-l", "6+50", "-l", "7+50"]
    plain, _ = reply(model, *flags)
    assert len(plain) == 150
    for drafter in ["-md", sibling], ["--spec-type", "ngram-simple"]:
        lengths = ["--spec-draft-n-min", 4, "--spec-draft-n-max", 4]
        tokens, printed = reply(model, *flags, *drafter, *lengths)
        kept, drafted = map(int, re.search(r"drafts: (\d+) of (\d+)", printed).groups())
        assert tokens == plain and 0 < kept < drafted


def test_an_encoder_decoder_starts_with_its_forced_token(checkpoint, reply, run_myna):
    import torch
    import transformers

    folder = with_letters(checkpoint("bart", "BartForConditionalGeneration-untied"))
    reference = transformers.BartForConditionalGeneration.from_pretrained(folder)
    source = torch.tensor([[LETTERS.index(letter) for letter in PROMPT]])

    def continued(*start):
        tokens = list(start)
        for _ in range(12):
            logits = reference(source, decoder_input_ids=torch.tensor([tokens])).logits
            tokens.append(int(logits[0, -1].argmax()))
        return tokens[len(start) :]

    assert continued(2) != continued(2, 7) != continued(2, 9)
    assert reply(folder, "-n", 12)[0] == continued(2)
    (folder / "generation_config.json").write_text('{"forced_bos_token_id": 7}')
    run_myna("convert", folder, "-o", folder.parent / "model.gguf")
    for model in folder, folder.parent / "model.gguf":
        assert reply(model, "-n", 12)[0] == continued(2, 7)
        other = ["--override-kv", "myna.forced_bos_token_id=int:9"]
        assert reply(model, "-n", 12, *other)[0] == continued(2, 9)
