"""The frame loop's latency, alone and with a view, a recording and 20 subscribers: python bench/load.py [SECONDS]"""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack

import numpy as np

from ballsight_proto import Subscriber

SUBSCRIBERS = 20
COMMAND = [sys.executable, "-m", "ballsight"]
LISTENER = "import sys, ballsight_proto as b; s = b.Subscriber(sys.argv[1])\nwhile True: s.receive(1)"


def measure(seconds: float, *, record: str | None, audience: bool, niceness: int = 0) -> str:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:

        def start(*command: str, niceness: int = 0) -> subprocess.Popen[str]:
            quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(command, text=True, preexec_fn=lambda: os.nice(niceness), **quiet)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        endpoint, latencies_ms, pictures = f"ipc://{folder}/states", [], 0
        recording = ("--record", folder, "--record-frames", record) if record else ()
        start(*COMMAND, "run", "sim", "--device", "cpu", "--endpoint", endpoint, *recording)
        if audience:
            url = start(*COMMAND, "view", "--endpoint", endpoint, "--address", "0").stdout.readline().split()[-1]
            for _ in range(SUBSCRIBERS - 1):
                start(sys.executable, "-c", LISTENER, endpoint, niceness=niceness)
        subscriber = stack.enter_context(Subscriber(endpoint))
        while not (state := subscriber.receive(1)) or state.seq < 300:
            pass
        t_end_s, t_look_s, dropped = time.monotonic() + seconds, 0.0, state.health.frames_dropped
        while time.monotonic() < t_end_s:
            state = subscriber.receive(1)
            latencies_ms.append((state.t_publish_ns - state.t_arrival_ns) / 1e6)
            if audience and time.monotonic() > t_look_s:
                t_look_s = time.monotonic() + 0.08
                pictures += "picture" in json.load(urllib.request.urlopen(url + "now.json"))
        assert pictures or not audience
        return "{:.2f} | {:.2f} | {}".format(
            *np.percentile(latencies_ms, (50, 99)), state.health.frames_dropped - dropped
        )


if __name__ == "__main__":
    print("| Pixels to sending (ms) | p50 | p99 | Frames dropped |\n|---|---|---|---|")
    for name, case in {
        "Alone": {"record": None, "audience": False},
        "Recording with video": {"record": "video", "audience": False},
        "View and 20 subscribers": {"record": None, "audience": True},
        "All three": {"record": "video", "audience": True},
        "All three, subscribers at the lowest priority": {"record": "video", "audience": True, "niceness": 19},
    }.items():
        print(f"| {name} | {measure(float((sys.argv[1:] or [15])[0]), **case)} |", flush=True)
