"""Fixtures for the tests that drive the built program."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def myna():
    path = Path(os.environ.get("MYNA", ROOT / "build" / "myna")).resolve()
    assert path.exists(), f"{path} is not built: run make"
    return path


@pytest.fixture(scope="session")
def shared():
    path = ROOT.parent / "shared"
    if not path.is_dir():
        pytest.skip("../shared is absent")
    return path


@pytest.fixture(scope="session")
def hub_model(myna):
    """Gives the folder of a published model, or skips where the hub cannot be reached."""

    def pull(name):
        result = subprocess.run([myna, "pull", name], capture_output=True, text=True)
        if result.returncode != 0:
            pytest.skip(f"{name} did not download: {result.stderr.strip()}")
        return Path(result.stdout.strip())

    return pull


@pytest.fixture(scope="session")
def lavapipe(myna, tmp_path_factory):
    """Gives the variables that choose Mesa's software driver under the validation layers.

    Only the newer ones of `scripts/install-shader-tools test` have cooperative matrices.
    """
    if not (myna.parent / "libmyna-vulkan.so").exists():
        pytest.skip("the Vulkan back end was not built")
    cache = tmp_path_factory.mktemp("pipelines")
    own_layers = tmp_path_factory.mktemp("layers")

    def variables(newer=False):
        prefix = ROOT / ".shader-tools" if newer else Path("/usr")
        drivers = list(prefix.glob("share/vulkan/icd.d/lvp_icd*.json"))
        layers = prefix / "share/vulkan/explicit_layer.d"
        if not drivers or not (layers / "VkLayer_khronos_validation.json").exists():
            pytest.skip(f"needs Mesa's lavapipe and the Vulkan validation layers in {prefix}")
        chosen = {
            "VK_DRIVER_FILES": ":".join(map(str, drivers)),
            "VK_LAYER_PATH": str(layers),
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "XDG_CACHE_HOME": str(cache),
            "LP_NUM_THREADS": "1",
        }
        if newer:
            # The manifest names its library without a folder, which would find Debian's.
            manifest = json.loads((layers / "VkLayer_khronos_validation.json").read_text())
            manifest["layer"]["library_path"] = str(
                prefix / "lib" / manifest["layer"]["library_path"]
            )
            (own_layers / "validation.json").write_text(json.dumps(manifest))
            chosen["VK_LAYER_PATH"] = str(own_layers)
            chosen["LD_PRELOAD"] = str(prefix / "lib" / "libstdc++.so.6")
        return chosen

    return variables
