"""calibrate court, and the checks that doctor makes with the same means."""

import math

import cv2
import numpy as np
import pytest

from ballsight.cli.main import main
from ballsight.config.settings import CameraSettings
from ballsight.config.settings_file import load_settings
from ballsight.geometry.frame import Detection
from ballsight.geometry.lens import make_lens
from ballsight.geometry.optics import Calibration
from ballsight.sim.filming import SimSource
from ballsight.sim.rally import drives
from ballsight.sim.scenery import render_court
from ballsight.survey.findings import find_court
from helpers import free_endpoint, refused, write_yaml

LENS = make_lens(800, 800, 639.5, 359.5)
PAIR = Calibration(1280, 720, (LENS, LENS), np.eye(3), np.array([-0.12, 0, 0]))
BEHIND, BESIDE = (-2.0, 0.6, 1.8, -4, -6, 1), (1.0, -7.5, 2.2, 40, -8, -1)
STEREO = '[camera]\ncalibration = "pair.yml"\nfps = 60\n'


def keys(pose):
    return {"position": list(pose[:3]), "yaw_deg": pose[3], "pitch_deg": pose[4], "roll_deg": pose[5]}


def stated(pose):
    return "".join(f"{key} = {value}\n" for key, value in keys(pose).items())


def film(folder, pose, settings, change=lambda left, right: [left, right]):
    image = SimSource(drives(0, 1), CameraSettings(**keys(pose)), calibration=PAIR).render(0)
    (frames := folder / "frames").mkdir()
    cv2.imwrite(str(frames / "0.png"), np.hstack(change(*np.hsplit(image, 2))))
    write_yaml(folder / "pair.yml", PAIR)
    (config := folder / "robot.toml").write_text(settings)
    return str(frames), "--config", str(config)


def assert_at(folder, pose, allowed_m=0.02, allowed_deg=0.08):
    camera = load_settings(folder / "robot.toml").camera
    assert math.dist(camera.position, pose[:3]) < allowed_m
    assert math.dist((camera.yaw_deg, camera.pitch_deg, camera.roll_deg), pose[3:]) < allowed_deg


@pytest.mark.parametrize("pose", [BEHIND, BESIDE])
def test_the_lines_give_the_pose_the_offsets_and_a_picture(tmp_path, capfd, pose):
    arguments = film(tmp_path, pose, STEREO, lambda left, right: [left, np.roll(right, (1, -1), (0, 1))])
    assert main(["calibrate", "court", *arguments]) == 0
    assert_at(tmp_path, pose)
    words = capfd.readouterr().out.split()
    offsets_px = [float(words[words.index(name) - 3]) for name in ("disparity", "rows.")]
    assert offsets_px == pytest.approx([1, -1], abs=0.08)
    assert cv2.imread(str(tmp_path / "robot-court.png")).shape == (720, 1280, 3)


@pytest.mark.parametrize("drift", [(0.7, -1.2, 0.0, 0.0), (0.7, -1.2, 1.5e-3, 0.0), (0.7, -1.2, 0.0, -2e-3)])
def test_the_lines_put_depth_right_away_from_the_centre_too(drift):
    source = SimSource(drives(0, 1), CameraSettings(**keys(BEHIND)), calibration=PAIR)
    stated_rig, true_rig = source.rig, source.rig.with_offsets(*drift)
    image = np.hstack([render_court(true_rig, eye) for eye in (0, 1)])
    mended = stated_rig.with_offsets(*find_court(image, stated_rig, anywhere=False).offsets)
    for point_m in np.array([(6, 4, 0.1), (6, -4, 0.1), (6, 0, 3)], float):
        pair = [Detection(eye, *true_rig.project(eye, point_m)[:2], 5.0, 1.0, "", 0.1) for eye in (0, 1)]
        assert math.dist(mended.triangulate(*pair), point_m) < 0.1


def test_a_red_court_is_found_too(tmp_path):
    arguments = film(tmp_path, BEHIND, STEREO, lambda *pair: [eye[..., ::-1] for eye in pair])
    assert main(["calibrate", "court", *arguments]) == 0
    assert_at(tmp_path, BEHIND)


def test_no_wrong_start_gives_a_wrong_pose():
    source = SimSource(drives(0, 1))
    image, rng = source.render(0), np.random.default_rng(0)
    for error in rng.normal(0, (0.3, 0.3, 0.1, 1.5, 1.5, 1), (8, 6)):
        found = find_court(image, source.rig.at_pose(source.rig.pose + error), anywhere=True)
        assert found.pose == pytest.approx(source.rig.pose, abs=0.03)


def test_the_end_is_the_stated_poses(tmp_path):
    assert main(["calibrate", "court", *film(tmp_path, BEHIND, STEREO + stated((24, 0, 1, 170, 0, 0)))]) == 0
    assert_at(tmp_path, (25.77, -0.6, 1.8, 176, -6, 1))


def test_a_mount_is_relative_to_the_base(tmp_path):
    arguments = film(tmp_path, BEHIND, STEREO + "[base]\n")
    assert main(["calibrate", "court", *arguments, "--base-at", "-2.2", "0.6", "0"]) == 0
    assert_at(tmp_path, (0.2, 0, *BEHIND[2:]))


def test_one_camera_gets_its_focal_length_too(tmp_path):
    assert main(["calibrate", "court", *film(tmp_path, BESIDE, "", lambda left, _: [left])]) == 0
    assert_at(tmp_path, BESIDE, 0.05, 0.15)
    assert load_settings(tmp_path / "robot.toml").one_camera.focal_px == pytest.approx(800, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "change", "cause"),
    [
        (STEREO, lambda left, right: [np.full_like(left, 90)] * 2, "no court was found"),
        (STEREO, lambda left, right: [left, np.roll(left, -2, 1)], "a picture of one"),
        (STEREO, lambda left, right: [right, left], "swapped"),
        ("", lambda left, right: [left, right], "set camera.calibration"),
    ],
)
def test_it_refuses_rather_than_guess(tmp_path, capfd, settings, change, cause):
    assert cause in refused(capfd, "calibrate", "court", *film(tmp_path, BEHIND, settings, change))
    assert (tmp_path / "robot.toml").read_text() == settings
    assert not (tmp_path / "robot-court.png").exists()


@pytest.mark.parametrize(
    ("pose", "eyes", "line"),
    [
        (BEHIND, 1, "ok pose the court's lines confirm it"),
        ((*BEHIND[:4], 6, 1), 1, "FAIL pose The court's lines put the camera 0.00 m and 12.0 degrees"),
        (BEHIND, -1, "FAIL eyes The left and right pictures are swapped"),
    ],
)
def test_doctor_checks_the_eyes_and_the_pose(tmp_path, capfd, pose, eyes, line):
    arguments = film(tmp_path, BEHIND, STEREO + stated(pose), lambda *pair: pair[::eyes])
    assert main(["doctor", *arguments, "--device", "cpu", "--endpoint", free_endpoint()]) == line.startswith("FAIL")
    assert line in " ".join(capfd.readouterr().out.split())
