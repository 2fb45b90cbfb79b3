import math
import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from ballsight.app.assembly import assemble
from ballsight.cli.main import main
from ballsight.config.settings import CameraSettings, Settings
from ballsight.geometry.lens import make_lens
from ballsight.geometry.optics import Calibration
from ballsight.geometry.rig import Rig
from ballsight.sim.filming import POSE, SimSource, sim_calibration
from ballsight.sim.physics import fly
from ballsight.sim.rally import Rally

COMMAND = [sys.executable, "-m", "ballsight"]
TESTS = Path(__file__).parent
WITH_ZED = os.environ | {
    "PYTHONPATH": f"{TESTS / 'sdk'}:{TESTS}:{os.environ.get('PYTHONPATH', '')}"
}  # the environment of a process with a camera
SIM_POSE = "[camera]\nposition = [-0.5, 0.2, 1.4]\nyaw_deg = 0\npitch_deg = 0\nroll_deg = 0\n"


def ballsight(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)


def free_endpoint():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"


def refused(capfd, *arguments):
    assert main(list(map(str, arguments))) == 2
    out, error = capfd.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    return error


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def toss(**changes):
    """One short, near throw, filmed small: quick to render and to track."""
    shot = fly(0.2, np.array([7.5, 0.8, 1.2]), np.array([-5.0, -1.0, 3.0]))
    return SimSource(replace(Rally(0, (shot.until(1.3),)), **changes), CameraSettings(resolution="VGA"))


def rectified_sim(focal_px=280):
    lens = make_lens(focal_px, focal_px, 338, 185)
    calibration = Calibration(672, 376, (lens, lens), np.eye(3), np.array([-0.12, 0, 0]), 15.6)
    return SimSource(toss().rally, calibration=calibration)


def make_pipeline(source, device="cpu", search=None, **sections):
    return assemble(source, Settings(camera=source.camera, **sections), device, search, real_time=False)


def states_of(source, damage=lambda frame: frame, **options):
    """Every state of a simulated source. `damage` may change a frame, or return None to drop it."""
    pipeline = make_pipeline(source, **options)
    return [pipeline.step(frame, source.state) for frame in map(damage, iter(source.read, None)) if frame]


def ball_before(states, t_s):
    return [state for state in states if state.t_capture_ns <= t_s * 1e9][-1].ball


def landing_misses_m(states, shots, lead_s=0.3):
    balls = [ball_before(states, shot.contacts[0][0] - lead_s) for shot in shots]
    return [
        math.dist(ball.landing.position, shot.contacts[0][1]) if ball and ball.landing else math.inf
        for ball, shot in zip(balls, shots, strict=True)
    ]


def write_video(path, images, stamps_ms=None, fps=60):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"crf": "14", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        if stamps_ms:
            stream.codec_context.time_base = Fraction(1, 1000)
        for index, image in enumerate(images):
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            picture.pts = stamps_ms[index] if stamps_ms else index
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def write_yaml(path, calibration, translation_scale=1.0):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for number, (fx, fy, cx, cy, *distortion) in enumerate(calibration.lenses, 1):
        storage.write(f"M{number}", np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]))
        storage.write(f"D{number}", np.array([distortion]))
    storage.write("R", calibration.right_from_left)
    storage.write("T", calibration.translation_m[:, None] * translation_scale)
    storage.release()
    return path


def sim_rig():
    return Rig.from_settings(sim_calibration(), CameraSettings(**POSE))


PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


def url_of(process):
    return next(match[0] for line in process.stdout if (match := re.search(r"http://\S+", line)))
