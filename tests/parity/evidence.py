"""Writes architectures/evidence/NAME.json, which src/model/evidence.cpp reads."""

import json
import re
import subprocess

from converters import needs_llama_cpp
from harness import REFERENCE, case_folder, digest
from parity_cases import BUILT_IN, LLAMA_CPP, ROOT, cases_file
from safetensors import safe_open

VERSION = 1


def largest_error(report):
    return max(report["prompt_error"], report["step_error"])


def evidence_file(folder, architecture):
    return folder / "evidence" / f"{architecture['name']}.json"


def hashes(folder, architecture):
    cases = digest(cases_file(architecture["name"], folder))
    return {"hash": architecture["hash"], "cases_hash": cases}


def is_stale(folder, architecture):
    path = evidence_file(folder, architecture)
    stored = json.loads(path.read_text()) if path.exists() else {}
    return not hashes(folder, architecture).items() <= stored.items()


def sample(case):
    """The config and the shapes, from which myna makes a random model without Python."""
    folder, shapes = case_folder(case) / "model", {}
    with safe_open(folder / "model.safetensors", "np") as file:
        for name in file.keys():  # noqa: SIM118
            tensor = file.get_slice(name)
            kind = "integers" if tensor.get_dtype().startswith("I") else "floats"
            shapes.setdefault(" ".join([kind, *map(str, tensor.get_shape())]), []).append(name)
    text = re.sub(r'(?<!")Infinity', "1e308", (folder / "config.json").read_text())
    return {"name": case.name, "config": json.loads(text), "tensors": shapes}


def class_evidence(class_name, results, real):
    own = [result for result in results if result[0].class_name == class_name]
    converters = [converter for _, converter, _ in own if converter]
    return {
        "reference": "own reading" if all(case.reading for case, _, _ in own) else REFERENCE,
        "cases": len(own) - len(converters),
        "gguf": sorted({LLAMA_CPP if needs_llama_cpp(c) else "specification" for c in converters}),
        "largest_error": float(f"{max(largest_error(report) for _, _, report in own):.0e}"),
        "real_weights": [model for name, model, _ in real if name == class_name],
    }


def write(folder, architecture, results, real):
    """One line for each class and each sample, so that changes are easy to see."""
    names = dict.fromkeys(case.class_name for case, _, _ in results)
    classes = [f'"{name}": {json.dumps(class_evidence(name, results, real))}' for name in names]
    samples = [
        json.dumps(sample(case), separators=(",", ":"))
        for case, converter, _ in results
        if case.sample and not converter
    ]
    head = json.dumps({"version": VERSION} | hashes(folder, architecture))[:-1]
    path = evidence_file(folder, architecture)
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        head + ',\n"classes": {\n  ' + ",\n  ".join(classes) + '\n},\n"samples": [\n  '
        + ",\n  ".join(samples) + "\n]}\n"
    )  # fmt: skip


def publish(registry):
    """Rewrites docs/models.md, and raises the census's floor to what is now checked."""
    checked = json.loads(subprocess.check_output([*registry, "--json"]))["census"]["checked"]
    census = BUILT_IN / "census.tsv"

    def raised(found):
        return f"# floor: {max(int(found[1]), checked)}"

    census.write_text(re.sub(r"# floor: (\d+)", raised, census.read_text()))
    (ROOT / "docs" / "models.md").write_bytes(subprocess.check_output([*registry, "--markdown"]))
