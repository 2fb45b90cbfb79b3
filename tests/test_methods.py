"""The other detectors and predictors."""

import json
import math
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest

from ballsight.app.assembly import assemble
from ballsight.camera.video import VideoSource
from ballsight.cli.main import main
from ballsight.common.errors import InputError
from ballsight.config.choices import DETECTORS, PREDICTORS
from ballsight.config.settings import CameraSettings, OneCameraSettings, PredictorSettings, Settings
from ballsight.config.settings_file import load_settings
from ballsight.geometry.frame import LEFT
from ballsight.methods.ballistic import fit_constants
from ballsight.methods.boxes import BoxSearch
from ballsight.methods.prediction import ThrowPoint
from ballsight.methods.predictors import maker
from ballsight.sim.filming import SimSource, locate
from ballsight.sim.physics import fly
from ballsight.sim.rally import Rally
from helpers import SIM_POSE, ballsight, make_pipeline, rectified_sim, refused, toss, write_video, write_yaml


def lines_of(capfd, *arguments):
    assert main(["track", *map(str, arguments)]) == 0
    return [json.loads(line) for line in capfd.readouterr().out.splitlines()]


@pytest.fixture(scope="module")
def close(tmp_path_factory):
    """A ball of 20 px crossing one camera, and where it is in each frame."""
    shot = fly(0.1, np.array([1.3, 1.6, 1.0]), np.array([0, -3.0, 4.0]))
    source = SimSource(Rally(0, (shot.until(0.9),)), CameraSettings(fps=30))
    images = [frame.image[:, :1280] for frame in iter(source.read, None)][:27]
    video = write_video(tmp_path_factory.mktemp("close") / "v.mp4", images, fps=30)
    return video, [locate(source.rig, LEFT, shot, index / 30) for index in range(27)]


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("yolobr-paper", ""),
        ("adaboost", ""),
        ("adaboost", "ftoc = false"),
        ("colour", ""),
        ("yolobr", "verify = true"),
    ],
)
def test_each_shipped_detector_follows_a_close_ball(close, tmp_path, capfd, name, keys):
    (tmp_path / "c").write_text(f"[detector]\n{keys}")
    states = lines_of(capfd, close[0], "--detector", name, "--config", tmp_path / "c")
    seen = [(s["ball"], place) for s, place in zip(states, close[1], strict=True) if s["ball"] and s["ball"]["pixel"]]
    assert sum(ball["source"] == name and math.dist(ball["pixel"], place[:2]) < 8 for ball, place in seen) >= 15


def test_the_help_names_every_method_and_the_default_imports_none():
    text = "".join(ballsight("--help").stdout.split())
    assert all(name in text for name in (*DETECTORS, *PREDICTORS))
    code = "import sys, ballsight.cli.track_command, ballsight.app.live, ballsight.app.library; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in loaded if name.startswith(("ballsight.methods", "ballsight.wall", "sklearn"))]


@pytest.mark.parametrize(
    ("option", "remedy"),
    [
        ("--detector=m-yolov2", "ballsight train m-yolov2"),
        ("--detector=two-stage", "Ultralytics"),
        ("--predictor=cosine", "ballsight trials"),
    ],
)
def test_what_is_not_shipped_says_how_to_make_it(close, capfd, option, remedy):
    assert remedy in refused(capfd, "track", close[0], option, "--device", "cpu")


def constant_model(path, boxes, names):
    port = onnx.helper.make_tensor_value_info
    node = onnx.helper.make_node("Constant", [], ["out"], value=onnx.numpy_helper.from_array(np.float32([boxes])))
    graph = onnx.helper.make_graph(
        [node], "g", [port("images", 1, [1, 3, 640, 640])], [port("out", 1, np.shape([boxes]))]
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    onnx.helper.set_model_props(model, {"names": names})
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    "boxes",
    [
        np.transpose([[100, 240, 10, 10, 0.1, 0.81], [300, 300, 50, 90, 0.9, 0]]),
        [[95, 235, 105, 245, 0.81, 1], [0, 0, 9, 9, 0.9, 0]],
        [[100 / 640, 240 / 640, 10 / 640, 10 / 640, 0.1, 0.81], *[[0.5, 0.5, 0.1, 0.1, 0.9, 0.001]] * 9],
    ],
    ids=["classic", "end to end", "RT-DETR"],
)
def test_ultralytics_boxes_come_back_in_the_frames_pixels(tmp_path, boxes):
    model = constant_model(tmp_path / "m.onnx", boxes, "{0: 'person', 1: 'sports ball'}")
    (found,) = BoxSearch("two-stage", model, "cpu", squeeze=False).find(*[np.zeros((720, 1280, 3), np.uint8)] * 3)
    assert found[:4] == pytest.approx((199.5, 199.5, 20, 0.9))
    with pytest.raises(InputError, match="last word is ball"):
        BoxSearch("two-stage", constant_model(model, boxes, "{0: 'cat', 1: 'baseball bat'}"), "cpu", squeeze=False)


def test_the_verifier_rejects_a_first_stages_mistake(close, tmp_path):
    boxes = np.transpose([[*np.add(close[1][10][:2], (0, 280)) / 2, 10, 10, 0.8], [100, 400, 10, 10, 0.9]])
    settings = Settings().with_keys(
        "detector", name="two-stage", model=constant_model(tmp_path / "m", boxes, "{0: 'a'}")
    )
    from_video = VideoSource(close[0])
    pipeline = assemble(from_video, settings, "cpu", None, real_time=False)
    pipeline.step([from_video.read() for _ in range(11)][-1], from_video.state)
    assert [one[1:3] for one in pipeline.perception.observation.detections] == [pytest.approx(close[1][10][:2], abs=1)]


def test_two_colours_are_learnt_and_followed_at_once(tmp_path, capfd):
    def picture(index):
        image = np.full((360, 640, 3), 170, np.uint8)
        cv2.circle(image, (60 + 20 * index, 120), 12, (40, 30, 210), -1)
        return cv2.circle(image, (580 - 20 * index, 150), 12, (220, 120, 20), -1)

    video, config = write_video(tmp_path / "v.mp4", [*map(picture, range(25))], fps=30), tmp_path / "c.toml"
    cv2.imwrite(str(tmp_path / "blue.png"), picture(0)[138:163, 568:593])
    assert main(["colour", str(video), "--frame", "2", "--at", "100", "120", "--config", str(config)]) == 0
    assert main(["colour", str(tmp_path / "blue.png"), "--config", str(config)]) == 0
    red, blue = load_settings(config).detector.colours
    capfd.readouterr()
    last = lines_of(capfd, video, "--config", config)[-1]
    balls = {ball["colour"]: ball["pixel"] for ball in (last["ball"], *last["others"])}
    assert balls == {red: pytest.approx([540, 120], abs=1), blue: pytest.approx([100, 150], abs=1)}


def bouncing_throw(vx, vz, gravity=900.0):
    """In pixels, with a floor at -400 that gives back 0.7, and a wall at 600 that gives back 0.5."""
    x, z, rows = 50.0, -150.0, []
    for tick in range(20_000):
        rows += [(tick / 1e4, x, z)] * (tick % 200 == 0)
        x, z, vz = x + vx / 1e4, z + vz / 1e4, vz - gravity / 1e4
        vx, vz = vx * (-0.5 if x > 600 and vx > 0 else 1), vz * (-0.7 if z < -400 and vz < 0 else 1)
    return np.array(rows)


THROWS = [bouncing_throw(vx, vz) for vx in (380, 400, 420, 440) for vz in (100, 150, 200)]


def test_the_physics_constants_are_fitted():
    gravity, floor, rebound, keeps, (wall,) = fit_constants(THROWS)
    assert (gravity, floor, rebound, keeps, *wall) == pytest.approx((900, -400, 0.7, 1, 600, 1, 0.5), rel=0.02)


@pytest.mark.parametrize(
    ("name", "seen", "ahead", "tolerance_px"),
    [
        ("kalman", 25, 40, 4),
        ("least-squares", 10, 40, 1),
        ("least-squares", 58, 68, 4),  # on the rise after the bounce
        ("cosine", 15, 90, 30),
        ("physics", 10, 90, 8),  # through the floor and the wall
        ("physics", 76, 90, 4),
    ],
)
def test_each_predictor_in_pixels(name, seen, ahead, tolerance_px):
    throw, predictor = bouncing_throw(403, 153), maker(name, lambda: THROWS)()
    for t_s, *place in throw[:seen]:
        predictor.add(ThrowPoint(t_s, np.array(place), np.ones(2), 92.0))
    assert math.dist(predictor.ahead(throw[ahead, :1])[0], throw[ahead, 1:]) < tolerance_px


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("trials"), toss()
    video = write_video(folder / "v.mp4", [frame.image for frame in iter(source.read, None)] * 2)
    write_yaml(folder / "stereo.yaml", source.calibration)
    (folder / "c").write_text(SIM_POSE + 'calibration = "stereo.yaml"\n')
    assert main(["trials", str(video), "--config", str(folder / "c"), "--out", str(folder / "t.json")]) == 0
    assert len(json.loads((folder / "t.json").read_text())["throws"]) == 2
    return folder / "t.json"


@pytest.mark.parametrize("name", PREDICTORS[1:])
def test_each_predictor_publishes_its_own_landing_with_an_honest_covariance(library, name):
    source = toss()
    (t_s, place_m), pipeline = (
        source.rally.shots[0].contacts[0],
        make_pipeline(source, predictor=PredictorSettings(name=name, trials=library)),
    )
    ball = [pipeline.step(source.read(), source.state) for _ in range(int((t_s - 0.2) * 60))][-1].ball
    off_m = np.subtract(ball.landing.position, place_m)[:2]
    assert math.hypot(*off_m) < 0.5
    assert off_m @ np.linalg.solve(ball.landing.covariance, off_m) < 9
    assert (ball.apex, ball.state_at(ball.landing.t_ns - 10**8).position[2] > 0.1) == (None, True)


def test_with_one_camera_a_predictor_gives_pixels(close, library, tmp_path, capfd):
    state = lines_of(capfd, close[0], "--predictor", "least-squares")[14]
    assert math.dist(state["ball"]["pixel_path"][5]["pixel"], close[1][20][:2]) < 12
    (tmp_path / "c").write_text(f'[predictor]\nname = "cosine"\ntrials = "{library}"')
    assert ".json" in refused(capfd, "trials", close[0], "--out", tmp_path / "other.mp4")
    assert "the court's metres" in refused(capfd, "track", close[0], "--config", tmp_path / "c", "--device", "cpu")


def test_one_camera_at_a_known_pose_gives_3d_with_a_wide_covariance():
    source = rectified_sim(600)
    stereo = make_pipeline(source)
    frames = [source.read() for _ in range(55)]
    sharp = [stereo.step(frame, source.state) for frame in frames][-1].ball
    source.calibration, source.width_px = None, 672
    pipeline = make_pipeline(source, one_camera=OneCameraSettings(focal_px=600))
    ball = [
        pipeline.step(replace(frame, image=frame.image[:, :672].copy(), calibration=None), source.state)
        for frame in frames
    ][-1].ball
    off_m = ball.position - source.rally.shots[0].at(54 / 60)
    assert abs(off_m[0]) < min(0.8, 3 * math.sqrt(ball.covariance[0][0]))
    assert ball.covariance[0][0] > 4 * sharp.covariance[0][0]


def test_a_cascade_trains_and_finds_what_it_was_shown(tmp_path):
    from ballsight.methods.adaboost import CascadeSearch, read_cascade
    from ballsight.tools.train.others import boosting as adaboost
    from ballsight.tools.train.others.pictures import FAR_AWAY, Pictures

    rng = np.random.default_rng(0)
    images, balls_px = rng.integers(60, 140, (30, 80, 120, 3), np.uint8), np.tile(np.float32(FAR_AWAY), (30, 8, 1))
    for image, balls in zip(images, balls_px, strict=True):
        balls[0] = *rng.integers(25, 55, 2), 16
        cv2.circle(image, balls[0, :2].astype(int), 8, (60, 220, 200), -1)
    adaboost.train("adaboost", Pictures(images, balls_px, balls_px), 1e-6, 0, tmp_path / "c.json")
    found = CascadeSearch(read_cascade(tmp_path / "c.json"), differencing=False).find(*[images[0]] * 3)
    assert math.dist(max(found, key=lambda one: one.confidence)[:2], balls_px[0, 0, :2]) < 5


def test_the_papers_networks_and_losses():
    torch = pytest.importorskip("torch")
    from ballsight.tools.train.others.yolov2 import build, squared_loss

    for name, convolutions, pools in (("yolobr-paper", 18, 3), ("tiny-yolov2", 9, 6)):
        kinds = [type(layer).__name__ for layer in build(name)]
        assert (kinds.count("Conv2d"), kinds.count("MaxPool2d")) == (convolutions, pools)
        assert build(name)(torch.zeros(1, 3, 416, 416)).shape == (1, 30, 13, 13)
    # One cell, whose second anchor has the box's centre and height, and is 4 px too narrow.
    raw, box = torch.tensor([0.0, 0, 0, 0, -30, 30] * 5).reshape(1, 30, 1, 1), torch.tensor([[[16.0, 16, 14, 18]]])
    raw[0, 10] = 30
    assert squared_loss(raw, box, original=False).item() == pytest.approx(5 * (4 / 32) ** 2)
    assert squared_loss(raw, box, original=True).item() == pytest.approx(5 * (14**0.5 - 10**0.5) ** 2 / 32)
