#!/usr/bin/env python3
"""Train a small Llama on the project's own text, for accuracy checks that need trained weights.

    bench/train_small_model.py FOLDER

Writes a Hugging Face checkpoint, and held-out text as FOLDER/held_out.txt. Takes seconds on a GPU.
"""

import argparse
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

ROOT = Path(__file__).resolve().parent.parent
VOCABULARY, CONTEXT, BATCH, STEPS = 1024, 256, 64, 500


def train_tokenizer(texts: list[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def train_model(tokens: torch.Tensor) -> torch.nn.Module:
    sizes = {
        "vocab_size": VOCABULARY,
        "hidden_size": 256,
        "intermediate_size": 768,
        "num_hidden_layers": 4,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
    }
    model: torch.nn.Module = LlamaForCausalLM(LlamaConfig.from_dict(sizes))
    model.to(tokens.device)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=STEPS)
    windows = tokens.unfold(0, CONTEXT, 1)
    for _ in range(STEPS):
        batch = windows[torch.randint(len(windows), (BATCH,), device=tokens.device)]
        with torch.autocast(tokens.device.type, torch.bfloat16):
            loss = model(batch, labels=batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    texts = [path.read_text() for path in sorted((ROOT / "src").rglob("*.cpp"))]
    held_out = texts[::20]
    del texts[::20]
    torch.manual_seed(0)
    tokenizer = train_tokenizer(texts)
    ids = [token for encoding in tokenizer.encode_batch(texts) for token in encoding.ids]
    model = train_model(torch.tensor(ids, device="cuda" if torch.cuda.is_available() else "cpu"))
    assert isinstance(model, LlamaForCausalLM)
    model.save_pretrained(folder)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    (folder / "held_out.txt").write_text("\n".join(held_out))


if __name__ == "__main__":
    main()
