import math
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from ballsight.common.packages import drop_stale_kernels
from helpers import SIM_POSE, toss, write_video, write_yaml

# In a fresh process, since other tests leave their own signatures behind.
SCRIPT = """
import gc, sys
from numba.core.dispatcher import Dispatcher
from ballsight.app.assembly import assemble
from ballsight.app.opening import open_source
from ballsight.config.settings_file import load_settings
from pathlib import Path

def loaded():
    return {(f.__name__, s) for f in gc.get_objects() if isinstance(f, Dispatcher) for s in f.signatures}

source, settings = open_source(sys.argv[1], load_settings(Path(sys.argv[2])))
pipeline = assemble(source, settings, "cpu", None, real_time=True)

def step(frame):
    state = pipeline.step(frame, source.state)
    if state.status == "checking":  # a file is read so fast that its ball could pass during the first survey
        pipeline.perception.lookout._job.future.result()
    return state

before = loaded()
assert sum(bool(step(frame).ball) for frame in iter(source.read, None)) > 30
print(*(loaded() - before), end="")
"""


@pytest.mark.parametrize("kind", ["stereo", "one camera", "one camera with a pose", "sim", "riding"])
def test_nothing_is_compiled_or_loaded_once_frames_flow(tmp_path, kind):
    source = toss()
    # Shaken, since that takes other code.
    images = [np.roll(frame.image, round(math.sin(frame.index) * (frame.index > 20)), 0) for frame in source.frames()]
    video = write_video(tmp_path / "toss.mp4", images if kind == "stereo" else [image[:, :672] for image in images])
    write_yaml(tmp_path / "stereo.yaml", source.calibration)
    more = {"stereo": 'calibration = "stereo.yaml"', "one camera with a pose": "[one_camera]\nfocal_px = 278"}
    (tmp_path / "c").write_text(
        '[camera]\nresolution = "VGA"\n[base]' if kind == "riding" else SIM_POSE + more.get(kind, "")
    )
    command = [sys.executable, "-c", SCRIPT, "sim:0:2" if kind in ("sim", "riding") else video, tmp_path / "c"]
    assert subprocess.check_output(command, text=True) == ""


def test_an_edit_to_one_compiled_file_drops_the_code_that_was_compiled_before_it(tmp_path):
    (cache := tmp_path / "flight/__pycache__").mkdir(parents=True)
    ages_s = {"../caller.py": 1, "caller.step-9.py314.nbi": 2, "../callee.py": 3, "callee.miss-5.py314.nbi": 4}
    for name, t_s in ages_s.items():
        (cache / name).touch()
        os.utime(cache / name, (t_s, t_s))
    drop_stale_kernels(tmp_path)
    assert [index.name for index in cache.iterdir()] == ["callee.miss-5.py314.nbi"]


def test_a_stop_that_comes_during_a_callback_from_c_is_not_lost():
    program = """
import ctypes, signal, time
from ballsight.common.process import set_up_process
set_up_process()
ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGTERM))()
time.sleep(20)
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == -signal.SIGINT
