"""Runs `myna verify` on cases. What the references computed is kept, so that checking a changed
architecture file needs no torch."""

import dataclasses
import hashlib
import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import converters
from parity_cases import LLAMA_CPP, ROOT

HERE = Path(__file__).resolve().parent
RECORDER = ROOT / "src" / "cli" / "verify" / "record_reference.py"
CACHE = Path(os.environ.get("MYNA_PARITY_CACHE", ROOT / "build" / "parity"))
REFERENCE = f"transformers {importlib.metadata.version('transformers')}"
TOLERANCE = "1e-3"

sys.path.insert(0, str(RECORDER.parent))


def digest(*parts):
    texts = (part.read_text() if isinstance(part, Path) else json.dumps(part) for part in parts)
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]


def cached(path, make):
    """`make` is given a path to create, which then becomes `path`."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            make(Path(scratch) / path.name)
            if not path.exists():
                (Path(scratch) / path.name).rename(path)
    return path


def case_folder(case):
    """Holds the checkpoint in model/, and the reference's outputs in `recording`."""
    sources = [HERE / "tiny_models.py", RECORDER]
    if case.reading:
        sources += [HERE / "readings" / f"{name}.py" for name in (case.reading, "parts")]
    recipe = dataclasses.asdict(dataclasses.replace(case, gguf=[], sample=False))

    def make(folder):
        import tiny_models

        folder.mkdir()
        tiny_models.make(case, folder / "model", folder / "recording")

    return cached(CACHE / f"{case.name}-{digest(recipe, REFERENCE, *sources)}", make)


def case_gguf(case, converter):
    folder = case_folder(case)
    sources = [HERE / "converters.py"]
    if converter != LLAMA_CPP:
        sources += [
            HERE / "spec_gguf" / f"{name}.py" for name in (converter.split(".")[0], "writer")
        ]
    path = folder / f"{converter}-{digest(*sources)}.gguf"
    return cached(path, lambda output: converters.convert(converter, folder / "model", output))


class Verifier:
    def __init__(self, myna, *arguments):
        self.myna, self.arguments = myna, arguments

    def run(self, model, *arguments):
        """The report, whose `fault` says what is wrong, if anything is."""
        command = [self.myna, "verify", model, "--json", "-t", "1", *self.arguments, *arguments]
        result = subprocess.run(command, capture_output=True, text=True)
        if not result.stdout:
            return {"fault": result.stderr.strip() or f"myna ended with {result.returncode}"}
        report = json.loads(result.stdout)
        assert result.returncode == (0 if report["passed"] else 1)
        if not report["passed"]:
            return report | {"fault": json.dumps(report)}
        return report | {"fault": result.stderr if "does not read" in result.stderr else None}

    def replay(self, architecture, model, recording, *arguments):
        report = self.run(model, "--replay", recording, *arguments)
        # A converter may choose another architecture that computes the same.
        if (
            not report["fault"]
            and model.is_dir()
            and not report["architecture"].startswith(architecture)
        ):
            report["fault"] = f"it was loaded as {report['architecture']}"
        return report

    def check(self, case, converter=None):
        folder = case_folder(case)
        model = case_gguf(case, converter) if converter else folder / "model"
        architecture = case.loads_as or case.architecture
        return self.replay(architecture, model, folder / "recording", "--max-error", TOLERANCE)

    def check_real_weights(self, architecture, folder):
        def record(output):
            import record_reference

            record_reference.record(folder, output)

        recording = cached(CACHE / f"real-{digest(str(folder), REFERENCE, RECORDER)}", record)
        return self.replay(architecture, folder, recording)
