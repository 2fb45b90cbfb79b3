"""From rendered pixels to states, with the shipped model."""

import math
import re
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from ballsight import Tracker
from ballsight.app.live import serve
from ballsight.app.searches import plan_search
from ballsight.common.errors import WELL
from ballsight.config.settings import CourtSettings, DetectorSettings, PredictorSettings, Settings
from ballsight.detect.knock import KnockWatch
from ballsight.detect.single import SingleDetector
from ballsight.detect.stereo import StereoDetector
from ballsight.geometry.frame import LEFT, Frame, Hint
from ballsight.publish.publisher import Publisher
from ballsight.publish.sockets import PRIVATE_ENDPOINT
from ballsight.sim import hardships
from ballsight.sim.filming import SimSource, locate
from ballsight.sim.physics import Trajectory
from ballsight.sim.rally import drives
from ballsight.tools.evaluate.scenes import summarise, truths_of
from helpers import TESTS, ball_before, make_pipeline, states_of, toss


def documented_errors_m(case):
    """The median landing and intercept errors in that row of the manual."""
    manual = (TESTS.parent / "docs/accuracy.md").read_text()
    return map(float, re.search(rf"^\| {re.escape(case)} \|.*?\| (\S+) / \S+ \| (\S+) /", manual, re.M).groups())


@pytest.mark.parametrize(
    ("case", "hardship"),
    [
        ("Drives", lambda rally: rally),
        ("A 0.2 s occlusion in each shot", hardships.occluded),
        ("10 % of frames dropped", hardships.dropping),
        ("A corrupt frame in each shot", hardships.corrupted),
        ("20 resting balls and a second flying", hardships.crowded),
    ],
)
def test_a_hard_rally_keeps_its_tracks_and_its_documented_accuracy(case, hardship):
    source = SimSource(hardship(drives(7, 7)))
    states = states_of(source)
    for shot in source.rally.shots:
        (ball_id,) = hardships.ids_in_play(states, shot)
        assert ball_id
    scores = summarise([(truths_of(source.rally, 2.0), states)])
    for kind, documented_m in zip(("landing", "intercept"), documented_errors_m(case), strict=True):
        assert scores[f"{kind}_0.3s_m"]["median"] < 1.5 * documented_m
    assert {state.status for state in states} == {"searching", "tracking"}


def test_either_eye_alone_carries_the_track():
    for eye in (0, 1):
        source = toss(hidden_s=((0.6, 0.9, (eye,)),))
        ball = ball_before(states_of(source), 0.85)
        assert (ball.id, ball.source, ball.pixel is None) == (1, "yolobr", eye == LEFT)
        assert math.dist(ball.position, source.rally.shots[0].at(0.85)) < 0.4


def test_the_offset_of_a_drifted_camera_is_in_the_health_figures():
    states = states_of(SimSource(replace(drives(5, 2), disparity_offset_px=-0.4)), court=CourtSettings(lines=False))
    assert states[0].health.disparity_offset_sigma_px > 0.3
    assert states[-1].health.disparity_offset_px == pytest.approx(-0.4, abs=0.06)


def test_both_searches_find_the_same_ball():
    by_windows, by_full = (states_of(toss(), search=search) for search in ("windows", "full"))
    apart_px = [math.dist(a.ball.pixel, b.ball.pixel) for a, b in zip(by_windows[20:70], by_full[20:70], strict=True)]
    assert max(apart_px) < 0.1


@pytest.mark.parametrize(("ftoc", "expected"), [(True, "ftoc"), (False, "coast")])
def test_ftoc_measures_a_ball_that_the_detector_misses(monkeypatch, ftoc, expected):
    source = toss()
    pipeline = make_pipeline(source, detector=DetectorSettings(ftoc=ftoc))
    for _ in range(50):
        before = pipeline.step(source.read(), source.state)
    monkeypatch.setattr(StereoDetector, "detect", lambda *_: [])
    for _ in range(3):
        state = pipeline.step(source.read(), source.state)
        assert (state.ball.id, state.ball.source) == (before.ball.id, expected)
        if ftoc:
            assert (
                math.dist(state.ball.pixel, locate(source.rig, LEFT, source.rally.shots[0], state.frame / 60)[:2]) < 0.5
            )


def test_resting_balls_are_never_in_play():
    resting_m = tuple(np.array([2.0 + n, n - 2.0, 0.033]) for n in range(5))
    source = toss(shots=(), strays=(Trajectory(0, np.tile((3, 0, 0.033), (500, 1))),), resting_m=resting_m)
    assert not any(state.ball for state in states_of(source))


def during(first, last, change):
    return lambda frame: replace(frame, image=change(frame.image)) if first <= frame.index <= last else frame


def test_a_knocked_camera_publishes_camera_moved_until_it_is_put_back():
    states = states_of(
        toss(), during(40, 69, lambda image: np.roll(image, 14, axis=1)), court=CourtSettings(lines=False)
    )
    assert {(state.status, state.ball, state.valid_for_ns) for state in states[41:70]} == {("camera_moved", None, 0)}
    assert "camera_moved" not in {state.status for state in states[:40] + states[70:]}


@pytest.mark.parametrize(
    "change",
    [lambda image: image // 2, np.zeros_like, lambda image: np.hstack([image[:, :672] * 0, image[:, 672:]])],
    ids=["dimmer", "dark", "one eye covered"],
)
def test_a_change_of_light_is_no_knock(change):
    assert "camera_moved" not in {state.status for state in states_of(toss(), during(40, 52, change))}


def one_camera(source, change=lambda image, index: image):
    with Tracker(device="cpu") as tracker:
        return [tracker.step(change(np.hsplit(f.image, 2)[LEFT], f.index), f.t_capture_ns) for f in source.frames()]


def pixel_errors_px(source, states, move=lambda pixel, index: pixel):
    truths = [move(np.array(locate(source.rig, LEFT, source.rally.shots[0], n / 60)[:2]), n) for n in range(20, 75)]
    balls = [state.ball for state in states[20:75]]
    return [
        math.dist(ball.pixel, at) if ball and ball.pixel else math.inf for ball, at in zip(balls, truths, strict=True)
    ]


def test_one_camera_gives_pixels_and_no_3d():
    states = one_camera(source := toss())
    assert np.quantile(pixel_errors_px(source, states), 0.9) < 1
    ball = states[50].ball
    assert (ball.position, ball.velocity, ball.covariance, ball.landing, ball.path) == (None,) * 5


def test_a_4k_frame_reports_its_own_pixels():
    states = one_camera(source := toss(), lambda image, _: cv2.resize(image, None, fx=4, fy=4))
    assert np.median(pixel_errors_px(source, states, lambda pixel, _: 4 * pixel + 1.5)) < 2


def test_a_pan_neither_loses_the_ball_nor_wakes_resting_ones():
    source = toss(resting_m=tuple(np.array([2.0 + n, n - 2.0, 0.033]) for n in range(4)))
    states = one_camera(source, lambda image, index: image[:, 2 * index : 2 * index + 440])
    assert np.quantile(pixel_errors_px(source, states, lambda pixel, index: pixel - (2 * index, 0)), 0.9) < 1.5
    assert not any(state.ball for state in states[:12])


def test_repeated_frames_keep_the_ball():
    source = toss()
    states = one_camera(source, lambda _, index: source.render(index // 2 * 2)[:, :672])
    assert all(state.ball and state.ball.pixel for state in states[30:70])


def test_a_slow_sag_is_a_move_too():
    source, watch = toss(), KnockWatch()
    image = source.render(0)
    for second in range(60):
        sagged = cv2.warpAffine(
            image, np.array([[1, 0, 0], [0, 1, 0.05 * second]]), None, borderMode=cv2.BORDER_REFLECT
        )
        if watch.check(sagged, second * 10**9, source.rig):
            break
        watch.settle(sagged, second * 10**9, source.rig)
    assert 1.2 < 0.05 * second < 2


@pytest.mark.parametrize("origin", ["sim", "live"])
def test_a_frozen_picture_is_no_measurement(origin):
    source = toss()
    stuck, pipeline = source.render(40), make_pipeline(source)
    pipeline.run = replace(pipeline.run, origin=origin)
    states = [pipeline.step(frame, source.state) for frame in map(during(41, 55, lambda _: stuck), source.frames())]
    assert {state.ball.source for state in states[41:46]} == {"coast"}
    assert math.dist(states[45].ball.position, source.rally.shots[0].at(45 / 60)) < 0.3
    assert states[50].status == ("bad_frames" if origin == "live" else "tracking")
    assert not any(event.kind == "hit" for event in states[-1].events + states[60].events)


def test_two_late_stamps_make_no_hit():
    late_ns = {45: 26_000_000, 46: 10_000_000}  # 47 is on time again
    states = states_of(toss(), lambda f: replace(f, t_capture_ns=f.t_capture_ns + late_ns.get(f.index, 0)))
    assert {state.ball.shot_id for state in states[30:70]} == {1}


def test_a_speck_that_is_only_in_the_background_is_no_ball():
    detector = SingleDetector(plan_search(Settings(), "cpu", None).make, 96, 96, has_pose=False)
    sky = np.full((96, 96, 3), (225, 198, 178), np.uint8)
    detector.restart(Frame(cv2.circle(sky.copy(), (48, 48), 1, (150, 90, 80), -1), 0, 0))
    for index in range(3):
        detector.take(Frame(sky, index, index * 10**9), None, frozen=False)
        assert detector.detect([Hint(LEFT, 48, 48, 3, 10, 0)]) == []


@pytest.mark.logs_tracebacks
@pytest.mark.parametrize(
    ("stage", "status"),
    [
        ("detect.knock.KnockWatch.check", "inference_error"),
        ("detect.window_search.WindowSearch.search_near", "inference_error"),
        ("detect.detector.find_by_outline", "inference_error"),
        ("detect.history.History.learn_background", "inference_error"),
        ("flight.filter.FlightFilter.predict", "internal_error"),
        ("flight.filter.FlightFilter.update", "internal_error"),
        ("track.court_track.forecast", "internal_error"),
        ("methods.predictors.OtherPredictor.revise", "internal_error"),
    ],
)
def test_a_bug_in_any_stage_is_a_traceback_and_a_fault_that_passes(monkeypatch, caplog, stage, status):
    source = toss(hidden_s=((0.6, 0.75, (1,)),))  # which calls for FTOC
    pipeline = make_pipeline(source, predictor=PredictorSettings(name="kalman"))

    def play(count):
        return [pipeline.step(source.read(), source.state) for _ in range(count)]

    def bug(*_):
        raise ZeroDivisionError("a bug")

    play(38)
    with monkeypatch.context() as patch:
        patch.setattr(f"ballsight.{stage}", bug)
        faults = [state for state in play(3) if state.status not in WELL]
    assert {(state.status, state.ball, state.valid_for_ns) for state in faults} == {(status, None, 0)}
    assert (caplog.text.count("Traceback"), "in bug" in caplog.text) == (1, True)
    assert math.dist(play(25)[-1].ball.position, source.rally.shots[0].at(65 / 60)) < 0.3


@pytest.mark.logs_tracebacks
def test_a_failing_watcher_does_not_end_the_loop():
    source = toss()
    with closing(Publisher(PRIVATE_ENDPOINT)) as publisher:
        states = list(serve(source, make_pipeline(source), publisher, [lambda *_: 1 / 0], paced=False))
    assert (len(states), states[-1].health.warnings) == (source.frame_count, ("monitoring_error",))
