"""Names the clock behind `time.monotonic_ns`, so that two processes can tell whether they share it."""

import socket
import zlib
from functools import cache
from pathlib import Path


@cache
def clock_id() -> str:
    boot = Path("/proc/sys/kernel/random/boot_id")
    if not boot.exists():
        return f"monotonic:{socket.gethostname()}"
    # Containers share the host's clock unless their time namespace shifts it.
    offsets = Path("/proc/self/timens_offsets")
    shift = offsets.read_bytes().split()[1:3] if offsets.exists() else [b"0", b"0"]
    return f"monotonic:{boot.read_text().strip()}:{zlib.crc32(b' '.join(shift)):08x}"
