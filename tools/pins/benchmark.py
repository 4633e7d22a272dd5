"""Times `myna-pins sim` on pins made from a repository's own history.

    python tools/pins/benchmark.py REPOSITORY REVISION

The base lies 200 commits before REVISION. Each pin is one of those 200, replayed on a commit 50
before the base; those that do not apply there are passed over. REPOSITORY is only read.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from myna_pins.errors import GitError
from myna_pins.git import Repository
from myna_pins.store import Store, open_store


def replayed_commits(store: Store, start: str, commits: list[str]) -> Iterator[str]:
    for commit in commits:
        try:
            patch = store.git.run("diff-tree", "--patch", "--binary", f"{commit}^", commit)
            store.git.run("read-tree", start)
            store.git.run("apply", "--cached", stdin=patch)
        except GitError:
            continue
        tree = store.git.text("write-tree", "--missing-ok")
        yield store.commit(tree, [start], store.subject_of(commit))


def time_simulation(folder: Path, base: str, pins: list[str]) -> None:
    command = [sys.executable, "-m", "myna_pins", "sim", "--json", f"--repo={folder}"]
    command += [f"--base={base}", *(f"--pin={pin}" for pin in pins)]
    before = os.times()
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    after = os.times()
    cpu = after.children_user + after.children_system
    cpu -= before.children_user + before.children_system
    print("outcomes:", dict(Counter(pin["outcome"] for pin in report["pins"])))
    print("files scanned:", report["files_scanned"])
    print(f"{after.elapsed - before.elapsed:.1f} s elapsed, {cpu:.1f} s of CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("revision")
    parser.add_argument("--pins", type=int, default=25)
    arguments = parser.parse_args()

    repository = Repository(arguments.repository, offline=True)
    base = repository.require_commit(f"{arguments.revision}~200")
    start = repository.require_commit(f"{base}~50")
    history = ("rev-list", "--first-parent", "--reverse", f"{base}..{arguments.revision}")
    commits = repository.git.text(*history).split()
    with open_store(repository) as store:
        pins = list(itertools.islice(replayed_commits(store, start, commits), arguments.pins))
        time_simulation(store.git.folder, base, pins)


if __name__ == "__main__":
    main()
