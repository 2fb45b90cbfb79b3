from dataclasses import replace

import cv2
import numpy as np
import pytest

from ballsight.camera.optics_files import load_calibration
from ballsight.common.errors import InputError
from ballsight.geometry.frame import LEFT, RIGHT, Detection
from ballsight.geometry.lens import make_lens, pixel_from_ray, ray_from_pixel
from ballsight.geometry.rig import Rig, court_from_camera
from ballsight.sim.filming import sim_calibration
from helpers import sim_rig, write_yaml

FACTORY = """[LEFT_CAM_HD]
fx=700.5
fy=701.5
cx=650.25
cy=355.5
k1=-0.17
k2=0.025

[RIGHT_CAM_HD]
fx=699.5
fy=699
cx=630
cy=370
k1=-0.171
k2=0.026

[LEFT_CAM_VGA]
fx=350
fy=350
cx=336
cy=188

[STEREO]
Baseline=119.9
TY=0.2
CV_HD=0.01
RX_HD=-0.003
RZ_HD=0.001
"""


def load(tmp_path, text, size=(2560, 720)):
    path = tmp_path / "SN1.conf"
    path.write_bytes(text.encode())
    return load_calibration([path], *size)


@pytest.mark.parametrize(
    "resave",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", " \r\n"),
        lambda text: text.lower().replace("=", " = ").replace("\nfy", "\n  fy"),
        lambda text: text.replace(".", ",").replace("Baseline", "BaseLine"),
    ],
)
def test_a_factory_file_as_people_save_it(tmp_path, resave):
    calibration = load(tmp_path, resave(FACTORY))
    assert calibration.lenses[LEFT].tolist() == [700.5, 701.5, 650.25, 355.5, -0.17, 0.025, *[0] * 10]
    assert calibration.translation_m == pytest.approx([-0.1199, 0.0002, 0])
    assert cv2.Rodrigues(calibration.right_from_left)[0].ravel() == pytest.approx([-0.003, 0.01, 0.001])
    assert calibration.row_time_us == 15.7


def test_the_rational_model_is_preferred_and_reordered(tmp_path):
    rational = "[LEFT_DISTO]\nk1=0.1\nk2=0.2\nk3=0.3\nk4=0.4\nk5=0.5\nk6=0.6\np1=0.01\np2=0.02\n"
    assert load(tmp_path, FACTORY + rational).lenses[LEFT][4:12].tolist() == [0.1, 0.2, 0.01, 0.02, 0.3, 0.4, 0.5, 0.6]


@pytest.mark.parametrize(
    ("text", "size", "cause"),
    [
        (FACTORY, (1920, 1080), "no mode for 1920x1080 frames, only 2560x720"),
        (FACTORY, (1344, 376), "no mode for 1344x376"),  # a filler section, with no rotation
        (FACTORY.replace("fx=700.5", "fx=nan"), (2560, 720), r"fx = 'nan' in \[LEFT_CAM_HD\]"),
        (FACTORY.replace("cy=370\n", ""), (2560, 720), r"\[RIGHT_CAM_HD\] lacks cy"),
        (FACTORY.replace("k2=0.025", "k2=0.025\nk3=0\nk4=0.1"), (2560, 720), "fisheye"),
        (FACTORY.replace("=119.9", "=0.1199"), (2560, 720), "baseline"),
        (FACTORY + "Baseline=63\n", (2560, 720), "line 29"),
        ("", (2560, 720), "neither"),
        ("hello", (2560, 720), "neither"),
        ("x" * 2_000_000, (2560, 720), "limit of 1 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, size, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text, size)


@pytest.mark.parametrize("unit", [1, 1000])
def test_opencv_yaml_in_metres_or_millimetres(tmp_path, unit):
    true = sim_calibration()
    path = write_yaml(tmp_path / "stereo.yaml", true, unit)
    loaded = load_calibration([path], 2560, 720)
    assert np.allclose(loaded.lenses, true.lenses)
    assert np.allclose(loaded.right_from_left, true.right_from_left)
    assert np.allclose(loaded.translation_m, true.translation_m)
    with pytest.raises(InputError, match="does not suit 3840x1080"):
        load_calibration([path], 3840, 1080)


def test_the_lens_agrees_with_opencv_and_inverts_to_the_corners():
    distortion = [0.27, 0.27, -2e-4, 2e-4, -0.018, 0.3, 0.33, -0.017, 1e-3, 0, -1e-3, 0]
    lens, matrix = make_lens(735, 736, 930, 606, distortion), np.array([[735, 0, 930], [0, 736, 606], [0, 0, 1.0]])
    for pixel in [(0.0, 0.0), (1919.0, 1199.0), (400.0, 900.0)]:
        ray = ray_from_pixel(lens, *pixel)
        theirs = cv2.projectPoints(np.array([[*ray, 1.0]]), np.zeros(3), np.zeros(3), matrix, np.array(distortion))[0]
        assert theirs.ravel() == pytest.approx(pixel, abs=1e-5)
        assert pixel_from_ray(lens, *ray) == pytest.approx(pixel, abs=1e-5)


def test_the_signs_of_yaw_pitch_and_roll():
    assert court_from_camera(90, 0, 0)[:, 2] == pytest.approx([0, 1, 0])  # looks left
    assert court_from_camera(0, 90, 0)[:, 2] == pytest.approx([0, 0, 1])  # looks up
    assert court_from_camera(0, 0, 90)[:, 0] == pytest.approx([0, 0, -1])  # its right side points down


def test_triangulation_undoes_projection():
    rig, point_m = sim_rig(), np.array([7.0, -4.0, 3.0])
    pair = [Detection(eye, *rig.project(eye, point_m)[:2], 4, 1, "yolobr", 0.1) for eye in (LEFT, RIGHT)]
    assert rig.triangulate(*pair) == pytest.approx(point_m, abs=1e-5)
    assert rig.project(LEFT, np.array([-3.0, 0, 1])) is None


def test_corners_that_the_lens_model_does_not_reach_give_no_position():
    lens = make_lens(264, 264, 337, 178, (-0.041, 0.0086, 0, 0, -0.0043))
    calibration = replace(sim_calibration("VGA"), lenses=(lens, lens))
    rig = Rig.at(calibration, np.array([0, 0, 1.0]), court_from_camera(0, 0, 0), 0)
    corner, middle = (Detection(LEFT, u, v, 4, 1, "yolobr", 0.1) for u, v in ((0.0, 375.0), (300.0, 200.0)))
    assert (rig.covers(corner), rig.covers(middle)) == (False, True)
    assert rig.project(LEFT, np.array([1, 2.3, 1.0])) is None  # it would fold back into the picture
