"""Real-time tennis ball tracking for robots."""

import os
from typing import TYPE_CHECKING

from ballsight.common.errors import InputError

if TYPE_CHECKING:
    from ballsight.app.library import Tracker

__all__ = ["InputError", "Tracker"]

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads this once, at import


def __getattr__(name: str) -> type:
    """Loads the tracker, with NumPy, OpenCV and ONNX Runtime, only when it is asked for."""
    if name != "Tracker":
        raise AttributeError(f"module 'ballsight' has no attribute {name!r}")
    from ballsight.common.packages import ensure_compile_cache

    ensure_compile_cache()
    from ballsight.app.library import Tracker

    return Tracker
