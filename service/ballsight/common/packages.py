"""Installed packages that cannot work together, and where compiled code can be kept."""

import atexit
import logging
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)


def numpy_clash() -> str | None:
    """The ZED SDK's installer puts in the newest NumPy, whatever the other packages need."""
    from importlib import metadata

    from packaging.requirements import Requirement

    versions = {package.name.lower(): package for package in metadata.distributions() if package.name}
    for name in ("numba", "pyzed", "opencv-python-headless") if "numpy" in versions else ():
        for wanted in map(Requirement, (versions[name].requires or ()) if name in versions else ()):
            applies = wanted.name.lower() == "numpy" and (not wanted.marker or wanted.marker.evaluate({"extra": ""}))
            if applies and not wanted.specifier.contains(found := versions["numpy"].version, prereleases=True):
                remedy = f'pip install "numpy{wanted.specifier}"'
                return f"{name} needs NumPy {wanted.specifier}, and {found} is installed: {remedy}"
    return None


def drop_stale_kernels(package: Path) -> None:
    """A compiled function holds copies of those that it calls, and numba checks only its own file for changes."""
    with suppress(OSError):  # another process may be doing the same; and what cannot be written to is not edited
        indexes = list(package.rglob("__pycache__/*.nbi"))
        sources = {index.parents[1] / f"{index.name.partition('.')[0]}.py" for index in indexes}
        edited_s = max((source.stat().st_mtime for source in sources if source.exists()), default=0.0)
        for index in indexes:
            if index.stat().st_mtime < edited_s:
                index.unlink(missing_ok=True)


def ensure_compile_cache() -> None:
    """numba refuses to load if it has nowhere to keep compiled code. Call it before numba is imported."""
    drop_stale_kernels(Path(__file__).parents[1])
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    folders = [Path(__file__).parent, cache, *map(Path, filter(None, [os.environ.get("NUMBA_CACHE_DIR")]))]
    if not any(os.access(next(filter(os.path.exists, (one, *one.parents)), one), os.W_OK) for one in folders):
        os.environ["NUMBA_CACHE_DIR"] = private = tempfile.mkdtemp(prefix="ballsight-")
        owner = os.getpid()
        atexit.register(lambda: shutil.rmtree(private, ignore_errors=True) if os.getpid() == owner else None)
        log.warning("compiling at every start, which is slow: set NUMBA_CACHE_DIR to a folder that can be written to")
