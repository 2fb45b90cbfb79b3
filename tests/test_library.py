"""`ballsight.Tracker`, as a program uses it."""

import math
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

from ballsight import InputError, Tracker
from ballsight.camera.video import VideoSource
from ballsight.cli.main import main
from ballsight.config.settings import CameraSettings
from ballsight.sim.drive import reported_poses
from ballsight.sim.riding import ScriptedSim
from ballsight_proto import Subscriber
from clients import until
from helpers import SIM_POSE, free_endpoint, toss, write_video, write_yaml

PICTURE = np.zeros((376, 1344, 3), np.uint8)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("library"), toss()
    write_video(folder / "video.mp4", [frame.image for frame in source.frames()])
    write_yaml(folder / "stereo.yaml", source.calibration)
    (folder / "robot.toml").write_text(SIM_POSE + 'calibration = "stereo.yaml"\nrow_time_us = 15.7\n')
    with closing(VideoSource(folder / "video.mp4")) as video:
        return folder / "robot.toml", list(video.frames())


def lines(config, frames, given=lambda image: image):
    with Tracker(config, device="cpu") as tracker:
        return [tracker.step(given(frame.image), frame.t_capture_ns).model_dump_json() for frame in frames]


@pytest.mark.parametrize("stereo", [True, False])
def test_it_gives_the_lines_of_track(scene, capfd, stereo):
    config, frames = scene
    assert (
        main(["track", str(config.with_name("video.mp4")), "--device", "cpu", *["--config", str(config)] * stereo]) == 0
    )
    tracked = capfd.readouterr().out.splitlines()
    assert sum('"tracking"' in line for line in tracked) > 50
    assert lines(config if stereo else None, frames) == tracked


def test_a_reused_array_two_eyes_and_a_strided_view_change_nothing(scene):
    def reused(image):
        PICTURE[:] = image
        return PICTURE

    expected = lines(*scene)
    for given in (reused, lambda image: np.hsplit(image, 2), lambda image: image[..., ::-1].copy()[..., ::-1]):
        assert lines(*scene, given) == expected


def test_grey_is_three_equal_channels(scene):
    expected = lines(*scene, lambda image: image[..., [1, 1, 1]])
    assert lines(*scene, lambda image: image[..., 1]) == expected
    assert lines(*scene, lambda image: np.hsplit(image[..., 1:2], 2)) == expected


@pytest.mark.parametrize(
    ("image", "t_ns", "kind", "text"),
    [
        (PICTURE.astype(float), 10**9, TypeError, "uint8, not float64"),
        (None, 10**9, TypeError, "NumPy array"),
        (PICTURE.transpose(2, 0, 1), 10**9, InputError, r"\(rows, columns, 3\)"),
        (np.zeros((376, 1344, 4), np.uint8), 10**9, InputError, r"not \(376, 1344, 4\)"),
        (PICTURE[:300], 10**9, InputError, "1344x376 like the first"),
        ((PICTURE[:, :600], PICTURE[:, 600:]), 10**9, InputError, "one shape"),
        (PICTURE, 1.5, TypeError, "nanoseconds, not the float"),
        (PICTURE, 0, InputError, "later than the last"),
        (PICTURE, 16_667, InputError, "microseconds"),
    ],
)
def test_bad_input_says_what_was_expected_and_changes_nothing(scene, image, t_ns, kind, text):
    with Tracker(scene[0], device="cpu") as tracker:
        tracker.step(PICTURE, 0)
        with pytest.raises(kind, match=text):
            tracker.step(image, t_ns)
        state = tracker.step(PICTURE, np.int64(33_333_333))
    assert (state.frame, state.status, state.valid_for_ns) == (1, "searching", 100_000_000)


def test_mistakes_of_set_up_are_named(scene, tmp_path):
    (tmp_path / "c").write_text('[camera]\ncalibration = "stereo.yaml"\n')
    for make, text in (
        (lambda: Tracker(tmp_path / "c"), "needs its pose"),
        (lambda: Tracker(device="gpu"), "'cuda'"),
        (lambda: Tracker().step((PICTURE, PICTURE), 0), "stereo calibration"),
        (lambda: Tracker(scene[0]).step(PICTURE[:, :672], 0), "does not suit"),
        (lambda: Tracker(scene[0]).step(PICTURE, 0, [next(reported_poses(0))]), r"\[base\]"),
    ):
        with pytest.raises(InputError, match=text):
            make()


def test_it_takes_a_bases_poses(tmp_path):
    source = ScriptedSim(toss().rally, CameraSettings(resolution="VGA"))
    write_yaml(tmp_path / "stereo.yaml", source.calibration)
    mount = SIM_POSE.replace("-0.5, 0.2", "0.2, 0") + 'calibration = "stereo.yaml"\nrow_time_us = 15.7\n[base]\n'
    (tmp_path / "c").write_text(mount)
    with Tracker(tmp_path / "c", device="cpu") as tracker:
        states = [tracker.step(frame.image, frame.t_capture_ns, frame.poses) for frame in source.frames()]
    assert math.dist(states[50].ball.position, source.rally.shots[0].at(50 / 60)) < 0.3


@pytest.mark.real_time
def test_a_published_state_is_live_and_needs_the_monotonic_clock(scene):
    config, frames = scene
    with Tracker(config, device="cpu", publish=(endpoint := free_endpoint())) as tracker, Subscriber(endpoint) as robot:
        for t_ns in (0, time.time_ns()):
            with pytest.raises(InputError, match="monotonic"):
                tracker.step(PICTURE, t_ns)
        until(lambda: tracker.step(PICTURE, time.monotonic_ns()) and robot.receive(0.02), bool)
        t_zero_ns, acted = time.monotonic_ns() + 1_100_000_000, []
        for frame in frames:
            time.sleep(max(0, t_zero_ns + frame.t_capture_ns - time.monotonic_ns()) / 1e9)
            state = tracker.step(frame.image, t_zero_ns + frame.t_capture_ns)
            acted.append(robot.latest(0.005))
    assert state.origin == "live"
    assert any(state and state.ball.landing for state in acted)


def test_importing_the_package_loads_nothing_heavy():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, ballsight; print(*sys.modules)"], text=True)
    assert not {"numpy", "cv2", "pydantic", "numba"} & set(loaded.split())


def test_a_tracker_that_cannot_listen_for_a_camera_frees_its_endpoint(tmp_path):
    endpoint, config = free_endpoint(), tmp_path / "robot.toml"
    other = SIM_POSE.replace("[camera]", f'[other_cameras.side]\nsource = "{endpoint}"')
    config.write_text(f"{SIM_POSE}\n[one_camera]\nfocal_px = 500\n{other}")
    with pytest.raises(InputError, match="in use") as refusal:
        Tracker(config, publish=endpoint)
    Tracker(publish=endpoint).close()
    assert "side" in str(refusal.value)
