"""Makes a GGUF of a checkpoint by other code than myna's."""

import importlib
import json
import logging
import os
import shutil
import sys
import tempfile
from pathlib import Path

from parity_cases import LLAMA_CPP

NO_LLAMA_CPP = "MYNA_LLAMA_CPP does not name a checkout of llama.cpp"


def needs_llama_cpp(converter):
    return converter == LLAMA_CPP or converter.startswith("llama_cpp_")


def is_available(converter):
    return not needs_llama_cpp(converter) or bool(os.environ.get("MYNA_LLAMA_CPP"))


def use_llama_cpp():
    """Its `gguf` is later than the published package, so it must be the one that is imported."""
    checkout = Path(os.environ["MYNA_LLAMA_CPP"])
    if str(checkout) not in sys.path:
        for name in [name for name in sys.modules if name.split(".")[0] == "gguf"]:
            del sys.modules[name]
        sys.path[:0] = [str(checkout), str(checkout / "gguf-py")]
        logging.getLogger().setLevel(logging.ERROR)


def with_vocabulary(folder, scratch, config):
    """A copy of the folder, for converters that count the tokens in tokenizer.json."""
    shutil.copytree(folder, scratch, dirs_exist_ok=True)
    size = config.get("text_config", config).get("vocab_size", 0)
    vocabulary = {"model": {"vocab": list(range(size))}, "added_tokens": []}
    (scratch / "tokenizer.json").write_text(json.dumps(vocabulary))
    return scratch


def convert_with_llama_cpp(folder, output):
    """Runs in this process, since torch takes seconds to import. The model has no tokenizer."""
    use_llama_cpp()
    import conversion
    import gguf

    config = json.loads((folder / "config.json").read_text())
    converter = conversion.get_model_class(config["architectures"][0])
    converter.no_mtp = True
    instance = converter(folder, gguf.LlamaFileType.ALL_F32, output, eager=True)
    # Some converters hand the work to another.
    instance = getattr(instance, "impl", instance)
    # transformers now drops this key as it reads a config, and the converter still wants it.
    if "rotary_pct" in config:
        instance.hparams["rotary_pct"] = config["rotary_pct"]
    instance.set_vocab = lambda: None
    with tempfile.TemporaryDirectory() as scratch:
        instance.dir_model = with_vocabulary(folder, Path(scratch), config)
        instance.write()


def convert(converter, folder, output):
    if converter == LLAMA_CPP:
        convert_with_llama_cpp(folder, output)
    else:
        module, function = converter.split(".")
        getattr(importlib.import_module(f"spec_gguf.{module}"), function)(folder, output)
