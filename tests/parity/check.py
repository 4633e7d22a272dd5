"""Compares architectures with their references, and writes the evidence that `myna registry` shows.

It reads the Lua files from their folder, so a change needs no rebuild.
"""

import argparse
import json
import os
import subprocess
import sys
import traceback
from pathlib import Path

import converters
import evidence
from harness import Verifier, case_folder
from parity_cases import (
    BUILT_IN,
    ROOT,
    architectures_with_cases,
    cases_file,
    read_cases,
    read_real_weights,
)


def attempt(label, check, *arguments):
    try:
        report = check(*arguments)
    except Exception:
        report = {"fault": "the reference or converter failed: " + traceback.format_exc(limit=-2)}
    if report["fault"]:
        print(f"FAILED {label}: {report['fault']}", flush=True)
    return report


def check_cases(verifier, cases):
    """Gives (case, converter or None, report) for each check."""
    results = []
    for case in cases:
        for converter in [None, *filter(converters.is_available, case.gguf)]:
            label = f"{case.name} from {converter}'s GGUF" if converter else case.name
            results.append((case, converter, attempt(label, verifier.check, case, converter)))
            if results[-1][2]["fault"]:
                if "architecture" in results[-1][2]:
                    print(f"  its files are in {case_folder(case)}")
                break
    return results


def check_real_weights(verifier, architecture, folder):
    """Gives (class, model, report) for each published model that downloads."""
    results = []
    for class_name, model in read_real_weights(architecture, folder):
        pulled = subprocess.run([verifier.myna, "pull", model], stdout=subprocess.PIPE, text=True)
        if pulled.returncode != 0:
            print(f"skipped {model}, which did not download")
            continue
        report = attempt(model, verifier.check_real_weights, architecture, Path(pulled.stdout[:-1]))
        results.append((class_name, model, report))
    return results


def check_architecture(verifier, name, arguments, registered):
    cases = [c for c in read_cases(name, arguments.architectures) if arguments.match in c.name]
    results = check_cases(verifier, cases)
    real = []
    if arguments.evidence or arguments.real_weights:
        real = check_real_weights(verifier, name, arguments.architectures)
    passed = [report for _, _, report in results + real if not report["fault"]]
    largest = max(map(evidence.largest_error, passed), default=float("nan"))
    print(
        f"{name}: {len(passed)} of {len(results + real)} passed, within {largest:.0e}", flush=True
    )
    if len(passed) < len(results + real) or not passed:
        return False
    if arguments.evidence:
        evidence.write(arguments.architectures, registered[name], results, real)
    return True


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="architectures; by default all, or all the stale")
    parser.add_argument("--architectures", type=Path, default=BUILT_IN, metavar="DIR")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--real-weights", action="store_true", help="also the published models")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("-k", dest="match", default="", help="only cases whose name contains this")
    only.add_argument("--evidence", action="store_true", help="write the evidence")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    myna, folder = os.environ.get("MYNA", ROOT / "build" / "myna"), arguments.architectures
    verifier = Verifier(myna, "--architectures", folder, "--device", arguments.device)
    if not converters.is_available(converters.LLAMA_CPP):
        print(f"{converters.NO_LLAMA_CPP}, so its converter is not tried")
    names, registered = arguments.names or architectures_with_cases(folder), {}
    for name in names or ["NAME"]:
        if not cases_file(name, folder).exists():
            sys.exit(f"{cases_file(name, folder)} is missing: docs/adding-a-model.md describes it")
    registry = [myna, "registry", "--architectures", folder]
    if arguments.evidence:
        listed = json.loads(subprocess.check_output([*registry, "--json"]))["architectures"]
        registered = {architecture["name"]: architecture for architecture in listed}
        names = arguments.names or [n for n in names if evidence.is_stale(folder, registered[n])]
    failed = [n for n in names if not check_architecture(verifier, n, arguments, registered)]
    if arguments.evidence and folder == BUILT_IN and not failed:
        evidence.publish(registry)
    sys.exit(f"failed: {' '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
