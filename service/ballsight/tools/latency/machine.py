"""What a latency figure was measured on."""

import os
import platform
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

PACKAGES = (
    "ballsight",
    "onnxruntime",
    "onnxruntime-gpu",
    "tensorrt-cu12-libs",
    "tensorrt-cu13-libs",
    "numba",
    "numpy",
    "pyzed",
    "av",
)


def describe_machine(device: str) -> dict[str, Any]:
    processors = _read("/proc/cpuinfo") or ""
    name, clock = (re.search(rf"^{key}\s*: (.*)", processors, re.M) for key in ("model name", "cpu MHz"))
    query = "--query-gpu=name,driver_version,clocks.sm,clocks.mem,pstate,power.limit"
    gpu = _ask("nvidia-smi", "--id=0", "--format=csv,noheader", query) if device != "cpu" else None
    installed = {package.name.replace("_", "-"): package.version for package in metadata.distributions()}
    return {
        "cpu": name[1] if name else platform.machine(),
        "cores": os.cpu_count(),
        "cpu_mhz": round(float(clock[1])) if clock else None,
        "governor": _read("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
        "power_mode": _ask("nvpmodel", "-q") or _read("/sys/firmware/acpi/platform_profile"),
        "gpu": gpu,
        "versions": {"python": platform.python_version()} | {p: installed[p] for p in PACKAGES if p in installed},
    }


def _ask(*command: str) -> str | None:
    if not shutil.which(command[0]):
        return None
    return " ".join(subprocess.run(command, capture_output=True, text=True, check=False).stdout.split())


def _read(name: str) -> str | None:
    path = Path(name)
    return path.read_text().strip() if path.exists() else None
