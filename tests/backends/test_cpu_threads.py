"""The default number of threads, on a made-up /sys that only the program sees."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CPUS = sorted(os.sched_getaffinity(0))[:2]
MOUNTED = 'mount --bind "$1" /sys && exec taskset -c "$2" "$3" devices'


def quota_files(microseconds):
    """Those of both versions of control groups."""
    files = {"fs/cgroup/cpu.max": f"{microseconds or 'max'} 100000"}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        if "cpu" in (names := line.split(":")[1]).split(","):
            files[f"fs/cgroup/{names}/cpu.cfs_quota_us"] = str(microseconds or -1)
            files[f"fs/cgroup/{names}/cpu.cfs_period_us"] = "100000"
    return files


SHARED_CORE = {
    f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list": ",".join(map(str, CPUS))
    for cpu in CPUS
}


@pytest.mark.parametrize(
    ("files", "cpus", "threads"),
    [
        (quota_files(None), 2, 2),
        (quota_files(800000), 2, 2),
        (quota_files(150000), 2, 1),
        (quota_files(20000), 2, 1),
        (SHARED_CORE, 2, 1),
        ({}, 1, 1),
    ],
)
def test_threads_follow_quotas_cores_and_affinity(myna, tmp_path, files, cpus, threads):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    if len(CPUS) < 2:
        pytest.skip("there is only one processor")
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    arguments = [tmp_path, ",".join(map(str, CPUS[:cpus])), myna]
    listed = subprocess.check_output([*private, "sh", "-c", MOUNTED, "sh", *arguments], text=True)
    assert re.search(r"kernels, (\d+) thread", listed)[1] == str(threads)
