import os
import shutil
import subprocess
from pathlib import Path

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def needs():
    """Skips a test whose tool is missing, unless BALLSIGHT_REQUIRE_TOOLS is set, as it is in CI."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("BALLSIGHT_REQUIRE_TOOLS") else pytest.skip)(f"this needs {what}")
        return found

    return check


@pytest.fixture(scope="session")
def cpp(tmp_path_factory, needs):
    """The folder of the built C++ programs."""
    build = tmp_path_factory.mktemp("cpp")
    configure = [needs(shutil.which("cmake"), "CMake"), "-S", ROOT / "proto/cpp", "-B", build]
    needs(subprocess.run(configure, capture_output=True).returncode == 0, "cppzmq-dev and libmsgpack-cxx-dev")
    subprocess.run(["cmake", "--build", build, "-j2"], check=True)
    return build
