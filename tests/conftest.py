import fcntl
import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ballsight.common.packages import ensure_compile_cache
from ballsight.common.process import configure_libraries

configure_libraries()
ensure_compile_cache()
# A forked child that frees an earlier test's video decoder would wait for ever for threads that it does not have.
os.register_at_fork(before=gc.collect)

ROOT = Path(__file__).parents[1]


def pytest_xdist_setupnodes():
    """Compiles the kernels once, so that no test's service does so while it is being waited for."""
    subprocess.run([sys.executable, "-m", "ballsight", "track", "sim:0:1", "--out", os.devnull], capture_output=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Any two files serve as locks. The first is the queue, without which a waiting test could be passed for ever."""
    with (ROOT / "pyproject.toml").open() as queue, Path(__file__).open() as cores:
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(cores, fcntl.LOCK_EX if item.get_closest_marker("real_time") else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        return (yield)


@pytest.fixture(scope="session")
def needs():
    """Skips a test whose tool is missing, unless BALLSIGHT_REQUIRE_TOOLS is set, as it is in CI."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("BALLSIGHT_REQUIRE_TOOLS") else pytest.skip)(f"this needs {what}")
        return found

    return check


@pytest.fixture(scope="session")
def cpp(needs):
    """The folder of the built C++ programs, which the workers share."""
    build, source = ROOT / "build/tests", ROOT / "proto/cpp"
    configure = [needs(shutil.which("cmake"), "CMake"), "-S", source, "-B", build, "-DCMAKE_BUILD_TYPE=None"]
    with (source / "CMakeLists.txt").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        needs(subprocess.run(configure, capture_output=True).returncode == 0, "cppzmq-dev and libmsgpack-cxx-dev")
        subprocess.run(["cmake", "--build", build, "-j2"], check=True)
    return build


@pytest.fixture(scope="session", autouse=True)
def each_court_is_rendered_once():
    from ballsight.sim import filming

    render, courts = filming.render_court, {}

    def cached(rig, eye):
        view = rig.lenses[eye], rig.eye_from_court[eye], rig.centres_m[eye]
        key = rig.width_px, rig.height_px, *(array.tobytes() for array in view)
        if key not in courts:
            courts[key] = render(rig, eye)
        return courts[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(filming, "render_court", cached)
        yield


@pytest.fixture(scope="session")
def browser(needs):
    from playwright.sync_api import sync_playwright

    chromium = needs(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A phone's. A script error, or a request to anywhere but this machine, fails the test."""
    page, complaints = browser.new_page(viewport={"width": 390, "height": 844}), []
    page.on("pageerror", lambda error: complaints.append(error))
    local = ("http://127.0.0.1:", "data:", "file:")
    page.on("request", lambda request: request.url.startswith(local) or complaints.append(request.url))
    yield page
    page.close()
    assert not complaints


@pytest.fixture(autouse=True)
def no_hidden_traceback(request, caplog):
    """The pipeline turns a bug into a fault and goes on, which must not let a test pass."""
    yield
    if not request.node.get_closest_marker("logs_tracebacks"):
        assert not [record.exc_text for record in caplog.get_records("call") if record.exc_info]
