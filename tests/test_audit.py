"""A wrong set-up gives a right answer or a named fault; a right one gives no fault."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest

from ballsight.app.assembly import assemble
from ballsight.app.pace import PaceWatch
from ballsight.cli.main import main
from ballsight.common.errors import WELL
from ballsight.config.settings import BaseSettings, CameraSettings, CourtSettings, Settings
from ballsight.flight.model import DISPARITY_PX, MOTION_SIZE
from ballsight.sim import hardships
from ballsight.sim.filming import SimSource
from ballsight.sim.ideal import detections_of, track_ideally
from ballsight.sim.mistakes import MISTAKES, SetUp, knocked
from ballsight.sim.physics import TICK_S, Trajectory, fly
from ballsight.sim.rally import Rally, drives
from ballsight.sim.riding import ScriptedSim
from ballsight.tools.evaluate.scenes import summarise, truths_of
from helpers import SIM_POSE, landing_misses_m, make_pipeline, sim_rig, states_of, toss, write_video, write_yaml

POSE = CameraSettings(position=(-0.5, 0.3, 1.4), yaw_deg=-2, pitch_deg=-3, roll_deg=0.5)
NO_LINES = CourtSettings(lines=False)


@pytest.fixture(scope="module")
def source():
    return SimSource(drives(11, 3), POSE)


def play(source, mistake, until_s=math.inf, **sections):
    """States on the true clock."""
    source = type(source)(source.rally, source.camera)
    frames = (frame for frame in iter(source.read, None) if frame.t_capture_ns < until_s * 1e9)
    source.frame_count = min(source.frame_count, until_s * 60)
    right = SetUp(Settings(camera=source.camera, **sections), source.calibration, frames)
    settings, source.calibration, frames = mistake(right)
    pipeline, states = assemble(source, settings, "cpu", None, real_time=False), []
    for frame in frames:
        states.append(pipeline.step(frame, source.state).model_copy(update={"t_capture_ns": frame.index * 10**9 // 60}))
        if frame.index + 1 >= source.frame_count:
            break
    return states


def t_shot_s(source, index):
    return source.rally.shots[index].t_start_s


@pytest.mark.parametrize(
    "name",
    ["Position in feet", "Height 0.25 m off", "Pitch 1° too low", "Turned by 4°", "Upside down", "Angles in radians"],
)
def test_the_lines_put_a_wrong_pose_right_before_the_first_shot(source, name):
    states = play(source, MISTAKES[name], t_shot_s(source, 1))
    assert {state.status for state in states} == set(WELL)
    assert "pose_corrected" in states[0].health.warnings
    assert landing_misses_m(states, source.rally.shots[:1])[0] < 0.15


def test_the_lines_mend_a_pitch_error_that_is_too_small_to_warn_of(source):
    def tilted(set_up):
        return set_up._replace(settings=set_up.settings.with_keys("camera", pitch_deg=POSE.pitch_deg - 0.07))

    health = play(source, tilted, t_shot_s(source, 2))[-1].health
    assert "pose_corrected" not in health.warnings
    assert abs(health.disparity_offset_px) < 0.03  # else the filter would explain the tilted ground by this


@pytest.mark.parametrize(
    ("name", "status", "cause", "shots"),
    [
        ("Height 0.25 m off", "bad_pose", "above the ground", 2),
        ("Pitch 1° too low", "bad_pose", "below the ground", 2),
        ("Upside down", "bad_pose", "fall upward", 1),
        ("Stamped at half the rate", "bad_timing", "times as fast", 1),
        ("Stamped at twice the rate", "bad_timing", "times as fast", 1),
        ("One eye a frame late", "bad_timing", "right eye's pictures are about 1", 2),
    ],
)
def test_without_lines_the_flights_name_the_mistake(source, name, status, cause, shots):
    last = play(source, MISTAKES[name], t_shot_s(source, shots), court=NO_LINES)[-1]
    assert (last.status, last.ball, last.valid_for_ns) == (status, None, 0)
    assert cause in last.health.advice


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Another camera's file", "this very camera's file"),
        ("Swapped eyes", "swapped"),
        ("A rectified export", "already rectified"),
        ("Baseline in board squares", "metres or millimetres"),
    ],
)
def test_a_wrong_calibration_is_named_from_the_first_frame(source, name, cause):
    states = play(source, MISTAKES[name], 0.1)
    assert {state.status for state in states} == {"bad_calibration"}
    assert cause in states[0].health.advice


def test_a_quaternion_in_the_wrong_order_is_named():
    states = play(ScriptedSim(drives(11, 1)), MISTAKES["Quaternion in wxyz order"], 0.2, base=BaseSettings())
    assert {state.status for state in states} == {"bad_pose"}
    assert "x, y, z, w" in states[0].health.advice


def test_each_picture_twice_gives_one_ball_and_one_bounce(source):
    states = play(source, MISTAKES["Each picture twice"], t_shot_s(source, 1))
    assert {state.ball.id for state in states if state.ball} == {1}
    assert len({event.id for state in states for event in state.events if event.kind == "bounce"}) == 1
    assert summarise([(truths_of(source.rally, 2.0)[:2], states)])["confidently_wrong"] == 0


def test_bounces_confirm_a_right_pose(source):
    states = play(source, MISTAKES["None"], court=NO_LINES)
    assert {state.status for state in states} == set(WELL)
    assert (states[0].health.pose_checked_by, states[-1].health.pose_checked_by) == ("nothing", "bounces")


def test_a_knocked_camera_finds_its_pose_again(source):
    states = play(source, knocked(0.9, 1.4, 1.4))
    moved_s = [state.t_capture_ns / 1e9 for state in states if state.status == "camera_moved"]
    assert moved_s[0] < 0.94 and moved_s[-1] < 3.9
    assert states[-1].health.pose_correction_deg == pytest.approx(2, abs=0.1)
    undisturbed_m = landing_misses_m(play(source, MISTAKES["None"]), source.rally.shots[2:])[0]
    assert landing_misses_m(states, source.rally.shots[2:])[0] < undisturbed_m + 0.08
    assert summarise([(truths_of(source.rally, 2.0), states)])["confidently_wrong"] == 0


def test_flights_overrule_an_offset_that_the_lines_got_wrong():
    source = SimSource(drives(11, 4))
    source.rally = replace(source.rally, disparity_offset_px=0.6)  # the court is already drawn without it
    states = states_of(source)
    assert states[0].health.disparity_offset_px == pytest.approx(0, abs=0.06)
    assert states[-1].health.disparity_offset_px == pytest.approx(0.6, abs=0.1)


def test_the_lines_give_a_drifted_cameras_offset_before_any_shot():
    source = SimSource(replace(drives(11, 1), disparity_offset_px=0.7))
    state = make_pipeline(source).step(source.read(), source.state)
    assert state.health.disparity_offset_px == pytest.approx(0.7, abs=0.08)


def snowing(frame):
    image = frame.image.copy()
    for u_px, v_px in np.random.default_rng(frame.index).integers(0, (1344, 376), (400, 2)):
        image[v_px : v_px + 3, u_px : u_px + 3] = 255
    return replace(frame, image=image) if frame.index < 20 else frame


@pytest.mark.parametrize("weather", [snowing, lambda frame: replace(frame, image=frame.image // 6 + 90)])
def test_the_knock_watch_works_after_snow_and_in_fog(weather):
    def knock(frame):
        return replace(frame, image=np.roll(frame.image, 3, axis=1)) if frame.index >= 60 else frame

    states = states_of(toss(), lambda frame: knock(weather(frame)), court=NO_LINES)
    assert [state.frame for state in states if state.status == "camera_moved"] == list(
        range(90, len(states))
    )  # no jolt lasts so long


def test_a_detection_that_the_filter_rejects_is_not_published():
    rally = drives(11, 1)
    seen = list(detections_of(rally, sim_rig()))
    index = round(60 * rally.shots[0].contacts[0][0]) - 15
    seen[index] = [one._replace(v_px=one.v_px + 3) for one in seen[index]]
    ball = list(track_ideally(rally, sim_rig(), Settings(), seen))[index].ball
    assert (ball.source, ball.pixel) == ("coast", None)


def test_a_poisoned_offset_is_undone_by_the_third_shot():
    pipeline = make_pipeline(source := SimSource(drives(11, 3)), court=NO_LINES)
    conditions = pipeline._parts.tracker._conditions
    conditions.mean[DISPARITY_PX] = 2.07
    conditions._covariance[DISPARITY_PX - MOTION_SIZE, DISPARITY_PX - MOTION_SIZE] = 0.01**2
    states = [pipeline.step(frame, source.state) for frame in iter(source.read, None)]
    first_m, _, third_m = landing_misses_m(states, source.rally.shots)
    assert third_m < 0.15 < first_m


@pytest.mark.parametrize(("kind", "most_frames"), [("rain", 0), ("snow", 0), ("insects", 2), ("birds", 4)])
def test_what_does_not_fly_like_a_ball_is_dropped_and_teaches_nothing(kind, most_frames):
    """Each is in view for 48 frames. A swerve or a wing beat looks like a fall for a few of them."""
    strays = hardships.with_intruders(drives(11, 3), kind, 10).strays
    states = states_of(SimSource(Rally(11, (), strays)), court=NO_LINES)
    assert sum(state.status != "searching" for state in states) <= most_frames * len(strays)
    assert abs(states[-1].health.disparity_offset_px) < 0.05


@pytest.mark.parametrize(("start_m", "beat_m"), [((15, 1, 2.8), 0.0), ((14, -2, 5.5), 0.03)], ids=["gliding", "high"])
def test_a_bird_over_the_opponents_half_is_never_in_play(start_m, beat_m):
    times_s = np.arange(0, 0.8, TICK_S)[:, None]
    bird = Trajectory(0.1, start_m + times_s * (-4, 4, 0) + np.cos(2 * np.pi * 3 * times_s) * (0, 0, beat_m))
    states = list(track_ideally(Rally(0, (bird,)), sim_rig(), Settings()))
    assert any(state.others for state in states)
    assert not any(state.ball for state in states)


def test_a_ball_beyond_the_far_fence_is_not_drawn_into_the_court():
    """It falls as a nearer ball would, as one on a screen does, and only one eye sees it well."""
    nearer, eye_m = fly(0.1, np.array([25, 1, 2.5]), np.array([-6.0, 3, 2]), bounces=1), sim_rig().centres_m[0]
    further = Trajectory(0.1, eye_m + 1.45 * (nearer.positions_m - eye_m))
    rally = Rally(0, (), (further,))
    seen = [pair[: 2 if index < 12 else 1] for index, pair in enumerate(detections_of(Rally(0, (further,)), sim_rig()))]
    states = list(track_ideally(rally, sim_rig(), Settings(), seen))
    assert any(state.others for state in states)
    assert not any(state.ball for state in states)


def test_a_good_shot_is_never_given_up_and_a_long_one_is_called_out():
    rally = hardships.near_the_lines(11, 12)
    states = list(track_ideally(rally, sim_rig(), Settings()))
    for shot in rally.shots:
        balls = [s.ball for s in states if s.ball and shot.t_start_s < s.t_capture_ns / 1e9 < shot.contacts[0][0]]
        assert (balls[0].is_in, balls[0].in_probability) == (None, None)
        assert not {ball.intercept_reason for ball in balls} & {"going_away", "second_bounce", "into_net"}
        if (margin_m := hardships.inside_by_m(shot)) > 0:
            assert False not in {ball.is_in for ball in balls}
        elif margin_m < -0.5:
            assert False in {ball.is_in for ball in balls}


def test_first_bounce_stays_the_first():
    rally = drives(11, 1)
    t_s, place_m = rally.shots[0].contacts[0]
    balls = [s.ball for s in track_ideally(rally, sim_rig(), Settings()) if abs(s.t_capture_ns / 1e9 - t_s) < 0.2]
    assert max(math.dist(ball.first_bounce.position, place_m) for ball in balls) < 0.4
    assert math.dist(balls[-1].landing.position, place_m) > 2


def test_a_scene_with_no_detail_says_which_guards_are_off():
    noise = np.random.default_rng(0).integers
    states = states_of(toss(), lambda frame: replace(frame, image=noise(108, 113, frame.image.shape, np.uint8)))
    assert set(states[-1].health.warnings) == {"knock_watch_off", "eyes_unchecked"}


def test_dropped_frames_and_expired_states_are_warned_of_while_they_last():
    source = toss()
    pace, state = PaceWatch(source), states_of(source)[-1]

    def warnings_after(frames, late_ns):
        for index in frames:
            t_ns = index * 10**9 // 60
            pace.note(state.model_copy(update={"frame": index, "t_capture_ns": t_ns, "t_publish_ns": t_ns + late_ns}))
        return source.warnings

    assert warnings_after(range(300), 0) == ()
    assert warnings_after(range(300, 600, 2), 0) == ("dropping_frames",)
    assert warnings_after(range(600, 900), 10**9) == ("states_expired",)
    assert warnings_after(range(900, 1200), 0) == ()


@pytest.mark.parametrize(
    ("eyes", "settings", "said"),
    [
        (1, SIM_POSE.replace("1.4", "1.65") + 'calibration = "pair.yml"', "lines put the camera 0.25 m"),
        (
            1,
            SIM_POSE + 'calibration = "pair.yml"\n[court]\nlines = false',
            "yaw and its place on the ground are unchecked",
        ),
        (-1, SIM_POSE + 'calibration = "pair.yml"', "6 frames had the fault bad_calibration. The left and right"),
        (1, "", "there is no calibration"),
    ],
)
def test_track_ends_with_its_finding(tmp_path, capfd, caplog, eyes, settings, said):
    source = SimSource(drives(0, 1))
    video = write_video(tmp_path / "a.mp4", [np.hstack(np.hsplit(source.render(n), 2)[::eyes]) for n in range(6)])
    write_yaml(tmp_path / "pair.yml", source.calibration)
    (config := tmp_path / "robot.toml").write_text(settings)
    assert main(["track", str(video), "--config", str(config), "--device", "cpu"]) == 0
    assert len(list(map(json.loads, capfd.readouterr().out.splitlines()))) == 6
    assert said in caplog.text


@pytest.mark.parametrize("yaw_deg", [0.4, 1.0, 3.0])
def test_a_knock_along_the_level_lines_is_noticed(source, yaw_deg):
    states = play(source, knocked(0.9, 0.0, yaw_deg), court=NO_LINES)
    assert {state.status for state in states[90:]} == {"camera_moved"}
    assert summarise([(truths_of(source.rally, 2.0), states)])["confidently_wrong"] == 0
