"""Reads the cases in architectures/cases, which docs/adding-a-model.md describes."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
BUILT_IN = ROOT / "architectures"
LLAMA_CPP = "llama.cpp"


@dataclass
class Case:
    architecture: str
    class_name: str
    variant: str
    options: dict
    # The class that is built, where `class_name` is only another name for it.
    like: str | None = None
    # Changes to config.json after it is saved, which give it the spelling of older checkpoints.
    then_set: dict = field(default_factory=dict)
    then_drop: list = field(default_factory=list)
    # Further JSON files of the checkpoint, by name.
    files: dict = field(default_factory=dict)
    saved_as: str = "float32"
    # Who converts it: llama.cpp, or functions in spec_gguf/.
    gguf: list = field(default_factory=lambda: [LLAMA_CPP])
    # The variant of the architecture that it must load as.
    loads_as: str | None = None
    # A module of readings/ that is the reference, where transformers has none.
    reading: str | None = None
    # Whether the evidence keeps its shapes for `myna selftest --architectures`.
    sample: bool = False

    @property
    def name(self):
        return f"{self.class_name}-{self.variant}"


DIRECTIVES = set(Case.__dataclass_fields__) - {"architecture", "class_name", "variant", "options"}


def overlaid(base, changes):
    whole = base | changes
    if "text_config" in base and "text_config" in changes:
        whole["text_config"] = base["text_config"] | changes["text_config"]
    return whole


def make_case(architecture, class_name, variant, stated):
    stated = json.loads(json.dumps(stated))
    directives = {key: stated.pop(key) for key in DIRECTIVES & stated.keys()}
    if isinstance(directives.get("gguf"), bool):
        directives["gguf"] = [LLAMA_CPP] if directives["gguf"] else []
    return Case(architecture, class_name, variant, stated, **directives)


def cases_file(architecture, folder=BUILT_IN):
    return folder / "cases" / f"{architecture}.yaml"


def read_cases(architecture, folder=BUILT_IN):
    classes = yaml.safe_load(cases_file(architecture, folder).read_text())
    cases = []
    for class_name, stated in classes.items():
        variants = {name: options for name, options in stated.items() if name != "real_weights"}
        base = variants.pop("base", {})
        if like := variants.pop("like", None):
            base = overlaid(classes[like]["base"] | {"like": like, "gguf": False}, base)
            base["sample"] = False
        cases.append(make_case(architecture, class_name, "base", base))
        for name, options in variants.items():
            options = overlaid(base | {"sample": False}, options)
            cases.append(make_case(architecture, class_name, name, options))
    cases[0].sample = True
    return cases


def read_real_weights(architecture, folder=BUILT_IN):
    """Pairs of a class and a published model of it."""
    classes = yaml.safe_load(cases_file(architecture, folder).read_text())
    return [(name, model) for name in classes for model in classes[name].get("real_weights", [])]


def architectures_with_cases(folder=BUILT_IN):
    return sorted(path.stem for path in (folder / "cases").glob("*.yaml"))
