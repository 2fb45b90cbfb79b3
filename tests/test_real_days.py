"""Shake, changing light, grey cameras and other balls, from pixels to states."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from ballsight import Tracker
from ballsight.camera.exposure import MAX_EXPOSURE_US, AutoExposure
from ballsight.common.errors import WELL, InputError
from ballsight.config.settings import BallSettings, BaseSettings, Settings
from ballsight.config.settings_file import checked
from ballsight.detect.light import EvenLight
from ballsight.flight import model
from ballsight.flight.conditions import Conditions
from ballsight.geometry.frame import LEFT
from ballsight.sim import filming
from ballsight.sim.drive import true_pose
from ballsight.sim.filming import SimSource
from ballsight.sim.rally import drives
from ballsight.sim.riding import ScriptedSim
from ballsight.tools.evaluate.scenes import summarise, truths_of
from helpers import make_pipeline, states_of, toss


def tremor_rad(t_s, size_px=0.5):
    jolt_px = 4 * math.exp(-(t_s - 1.2) / 0.15) * math.sin(50 * (t_s - 1.2)) if t_s > 1.2 else 0
    return (size_px * np.sin(np.array([41, 29, 67]) * t_s) + (jolt_px, 0, 0)) / 530


def trembling(rig, start_s=0.0):
    """Turns each eye about its own axes. The simulated lenses distort little."""

    def damage(frame):
        turn, eyes = cv2.Rodrigues(tremor_rad(max(0, frame.t_capture_ns / 1e9 - start_s)))[0], []
        for (fx, fy, cx, cy, *_), eye in zip(rig.lenses, np.hsplit(frame.image, 2), strict=True):
            lens = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
            flags, size_px = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, eye.shape[1::-1]
            eyes.append(
                cv2.warpPerspective(eye, lens @ turn @ np.linalg.inv(lens), size_px, None, flags, cv2.BORDER_REPLICATE)
            )
        return replace(frame, image=np.hstack(eyes))

    return damage


def flickering(frame):
    rows_s = frame.t_capture_ns / 1e9 + np.arange(len(frame.image)) * 25e-6
    gains = np.float32(1 + 0.15 * np.sin(2 * np.pi * 100 * rows_s))
    return replace(frame, image=np.clip(frame.image * gains[:, None, None], 0, 255).astype(np.uint8))


def in_grey(frame):
    return replace(frame, image=cv2.cvtColor(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR))


def turn_errors_px(pipeline, source, frames, true_axes):
    errors_px, states = [], []
    for frame in frames:
        states.append(pipeline.step(frame, source.state))
        truth = true_axes(frame.t_capture_ns / 1e9)
        errors_px.append(530 * cv2.Rodrigues(pipeline.rig.eye_from_court[LEFT] @ truth)[0].ravel())
    return np.array(errors_px[12:]), states


def assert_good(source, states, limit_m=0.2):
    scores = summarise([(truths_of(source.rally, 2.0), states)])
    assert {state.status for state in states} <= set(WELL)
    assert scores["answered"] > 0.97 and scores["confidently_wrong"] == 0
    assert scores["landing_0.3s_m"]["median"] < limit_m


def test_a_fixed_cameras_shake_is_measured_and_a_jolt_is_no_fault():
    source = SimSource(drives(3, 2))
    frames, home = map(trembling(source.rig), source.frames()), source.rig.eye_from_court[LEFT].T
    errors_px, states = turn_errors_px(
        make_pipeline(source), source, frames, lambda t_s: home @ cv2.Rodrigues(tremor_rad(t_s))[0]
    )
    assert errors_px[:, :2].std(axis=0).max() < 0.05
    assert_good(source, states)


def test_the_picture_gives_a_base_the_tremor_that_its_odometry_misses():
    source = ScriptedSim(drives(3, 1))
    frames, mount = map(trembling(source.rig), source.frames()), source.rig.eye_from_court[LEFT].T
    errors_px, states = turn_errors_px(
        make_pipeline(source, base=BaseSettings()),
        source,
        frames,
        lambda t_s: true_pose(t_s)[1].as_matrix() @ mount @ cv2.Rodrigues(tremor_rad(t_s))[0],
    )
    assert np.median(np.abs(np.diff(errors_px[:, :2], axis=0))) < 0.08  # the tremor alone changes by 0.2 px a frame
    assert_good(source, states, 0.3)


@pytest.mark.parametrize("day", [flickering, in_grey])
def test_flicker_and_a_grey_camera_need_no_setting(day):
    source = SimSource(drives(3, 2))
    assert_good(source, states_of(source, day))


def test_the_light_is_evened_only_where_it_has_changed():
    frame, light = toss().read(), EvenLight(376, 1344)

    def evened(image):
        even, fill = light.apply(image, frame.image)
        if fill:
            fill(np.s_[0:376, 0:1344])
        return even

    assert evened(frame.image) is frame.image
    assert np.abs(evened(flickering(frame).image) - frame.image.astype(int)).mean() < 1.5
    player = frame.image.copy()
    player[:, 200:600] = 30
    assert np.abs(evened(player) - player.astype(int)).max() <= 2


@pytest.mark.parametrize("search", ["windows", "full"])
@pytest.mark.parametrize(("colour", "light"), [("#eb463c", (0.04, 0.06, 0.83)), ("#ff69b4", (0.46, 0.14, 1))])
def test_a_ball_of_the_stated_colour_is_tracked(monkeypatch, search, colour, light):
    monkeypatch.setattr(filming, "_BALL", np.array([[[*light, 1]]], np.float32))
    source = toss()
    states = states_of(source, search=search, ball=BallSettings(colour=colour))
    assert all(state.ball and state.ball.source == "yolobr" for state in states[30:70])
    assert math.dist(states[60].ball.position, source.rally.shots[0].at(1.0)) < 0.1


@pytest.mark.parametrize(
    ("preset", "lowest_m", "highest_m"),
    [("yellow", 1.35, 1.47), ("green", 1.2, 1.35), ("orange", 1.05, 1.2), ("red", 0.9, 1.05)],
)
def test_each_preset_passes_its_drop_test(preset, lowest_m, highest_m):
    conditions = Conditions(checked({"ball": {"preset": preset.title()}}))
    radius_m = conditions.physics[model.RADIUS_M]
    state, _ = conditions.prior(0.0, np.array([3, 0, 2.54 + radius_m]))
    knots = model.roll_out(state, conditions.physics, 1.6, 2)
    assert lowest_m < knots[knots[:, model.BOUNCES] == 1, model.Z].max() - radius_m < highest_m


def test_a_key_overrules_its_preset_and_a_bad_one_is_named():
    ball = checked({"ball": {"preset": "red", "colour": "#FF0000"}}).ball
    assert (ball.colour, ball.diameter_m) == ("#ff0000", 0.075)
    assert Settings.model_validate({"ball": ball.model_dump(exclude_unset=True)}).ball == ball
    for key, value in (("preset", "blue"), ("colour", "red")):
        with pytest.raises(InputError, match=f"ball.{key}"):
            checked({"ball": {key: value}})


def settle_exposure(scene, **given):
    """`scene` is the court's light, as a share of white, for 2 ms at no gain. The gain is not what we take it for."""
    exposure, changes_s = AutoExposure(given.get("exposure_us"), given.get("gain")), [0.0]
    for frame in range(360):
        light = scene * exposure.exposure_us / 2000 * 2 ** (0.055 * exposure.gain) * (1 + 0.25 * math.sin(frame * 4.2))
        level = min(255, 255 * light ** (1 / 2.2))
        exposure.meter(np.full((32, 32, 3), level, np.uint8), round(frame * 1e9 / 60))
        changes_s += [frame / 60] * exposure.advance()
    return exposure, level, changes_s[-1]


@pytest.mark.parametrize("scene", [2.5, 0.3, 0.03, 0.004])
def test_the_exposure_settles_in_any_light_within_the_limit_on_blur(scene):
    exposure, level, last_change_s = settle_exposure(scene)
    assert 100 < level < 180 and last_change_s < 3
    assert exposure.exposure_us <= MAX_EXPOSURE_US + 1e-6
    assert exposure.gain == 0 or exposure.exposure_us > 1999


def test_what_the_user_sets_stays():
    exposure, level, _ = settle_exposure(0.03, exposure_us=900)
    assert exposure.exposure_us == pytest.approx(900) and 100 < level < 180
    assert settle_exposure(2.5, exposure_us=900, gain=30)[2] == 0


def far_birds(image, t_s, rng):
    for u_px, v_px, span_px, speed_px_s in rng.uniform((100, 10, 3, -120), (570, 90, 14, 120), (6, 4)):
        lift = 0.4 * math.sin(30 * t_s + u_px)
        wings = [
            (u_px + speed_px_s * t_s + side * span_px / 2, v_px + abs(side) * lift * span_px) for side in (-1, 0, 1)
        ]
        cv2.polylines(image, [np.int32(np.multiply(wings, 16))], False, (50, 45, 45), 1, cv2.LINE_AA, 4)


def insects(image, t_s, rng):
    for u_px, v_px, phase in rng.uniform((100, 40, 0), (570, 330, 7), (5, 3)):
        place_px = (u_px + 60 * t_s + 25 * math.sin(9 * t_s + phase), v_px + 20 * math.sin(13 * t_s + 2 * phase))
        axes_px, turn_deg = (4.0, 2 + 2 * abs(math.sin(200 * t_s))), 900 * t_s
        cv2.ellipse(image, (place_px, axes_px, turn_deg), (35, 55, 70), -1, cv2.LINE_AA)


def rain(image, t_s, rng):
    for u_px, v_px, speed_px_s in rng.uniform((0, 0, 400), (672, 376, 2000), (50, 3)):
        top = np.array([u_px + 0.1 * speed_px_s * t_s, v_px + speed_px_s * t_s]) % (672, 376)
        ends = np.int32(16 * np.array([top, top + np.array([0.1, 1]) * speed_px_s / 120]))
        cv2.polylines(image, [ends], False, (190, 190, 190), 1, cv2.LINE_AA, 4)


@pytest.mark.parametrize("draw", [far_birds, insects, rain])
@pytest.mark.parametrize("seed", [0, 1])
def test_one_camera_takes_no_bird_insect_or_rain_for_a_ball(draw, seed):
    source = toss()
    with Tracker(device="cpu") as tracker:
        for index in range(120):
            image = np.hsplit(source.render(index % 10), 2)[LEFT].copy()
            draw(image, index / 60, np.random.default_rng(seed))
            assert not tracker.step(image, round(index * 1e9 / 60)).ball
