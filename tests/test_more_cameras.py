"""Several cameras, and one with a single eye, on one court."""

import math
import signal
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from ballsight import InputError, Tracker
from ballsight.app.options import Options
from ballsight.app.other_camera import source_of
from ballsight.app.playback import Playback
from ballsight.app.replay import replay
from ballsight.audit.tally_of_play import PlayTally
from ballsight.cli.main import main
from ballsight.config.settings import CameraSettings, OneCameraSettings, Settings
from ballsight.config.settings_file import load_settings, parse_settings
from ballsight.flight.conditions import Conditions
from ballsight.flight.forecast import Target, call_bounce
from ballsight.geometry.frame import Detection
from ballsight.geometry.mount import Viewpoint
from ballsight.geometry.reports import CameraReport
from ballsight.record.reader import Recording
from ballsight.sim.filming import OneEyeSim
from ballsight.sim.ideal import detections_of, track_ideally
from ballsight.sim.physics import TICK_S, Trajectory, fly
from ballsight.sim.rally import PAUSE_S, SERVE, Rally, drives
from ballsight.sim.scenery import render_court
from ballsight.tools.evaluate.scenes import summarise, truths_of
from ballsight.track.court_track import CourtTrack, TrackContext
from ballsight.track.fusion import MultiCameraTracker
from ballsight.track.ledger import Ledger
from ballsight_proto import BallState, Event, Subscriber
from clients import until
from helpers import COMMAND, SIM_POSE, ball_before, free_endpoint, make_pipeline, refused, running, sim_rig

SIDE_POSE = (8.0, -8.0, 2.2, 58.0, -2.0, 0.0)
SIDE = "[other_cameras.side]\nposition = [8, -8, 2.2]\nyaw_deg = 58\npitch_deg = -2\nroll_deg = 0\n"
SMALL = 'resolution = "VGA"\n'


def fused(rally, main_sees=None, side_sees=None, true_pose=SIDE_POSE, lag_s=0.0, delay=lambda index: 1, clutter=()):
    """From noisy true centres. The side camera's stamps are `lag_s` early, and each report `delay` frames late."""
    rig, settings = sim_rig(), parse_settings(SIDE, Path("c"))
    tracker, states, under_way = MultiCameraTracker(ledger := Ledger(), settings), [], {}
    sides = detections_of(replace(side_sees or rally, seed=99), rig.at_pose(true_pose))
    for index, (own, side) in enumerate(zip(detections_of(main_sees or rally, rig), sides, strict=True)):
        ledger.advance(t_ns := round(index * 1e9 / 60))
        tracker.predict(view := Viewpoint(t_ns, rig))
        tracker.update(view, own, lambda _: None)
        keys = {"run_id": "", "seq": 0, "origin": "sim", "clock_id": "", "frame": index, "valid_for_ns": 0}
        ball, health = tracker.conclude(settings.intercept)[0], {"device": "", "frames_dropped": 0} | tracker.health()
        states.append(BallState(**keys, status="tracking", t_capture_ns=t_ns, ball=ball, health=health))
        tracker.resume(view)
        tracker.catch_up(view, [], lambda _: None)
        stamped = states[-1].model_copy(update={"t_capture_ns": t_ns - round(lag_s * 1e9)})
        if (late := delay(index)) is not None:
            report = CameraReport.of("side", stamped, rig.at_pose(SIDE_POSE), side, clutter)
            under_way.setdefault(index + late, []).append(report)
        tracker.hear(t_ns, under_way.pop(index, []))
    return states, summarise([(truths_of(rally, 2.0), states)])


def test_a_second_camera_sharpens_the_early_landing_though_its_reports_are_late_lost_and_out_of_order():
    rally, rng = drives(2, 8), np.random.default_rng(0)
    states, both = fused(rally, lag_s=0.02, delay=lambda _: None if rng.random() < 0.1 else int(rng.integers(0, 7)))
    alone = summarise([(truths_of(rally, 2.0), list(track_ideally(rally, sim_rig(), Settings())))])
    assert both["landing_hit+0.4s_m"]["median"] < alone["landing_hit+0.4s_m"]["median"] / 2
    assert both["inside_95"] > 0.9 and both["confidently_wrong"] == 0
    assert states[-1].health.cameras["side"].time_offset_ms == pytest.approx(20, abs=3)


@pytest.mark.parametrize(
    ("trouble", "status"),
    [
        ({"true_pose": (8.0, -8.0, 2.2, 58.0, -5.0, 0.0)}, "disagrees"),
        ({"delay": lambda _: 20}, "slow"),
        ({"delay": lambda index: 1 if index < 50 else None}, "unheard"),
    ],
)
def test_a_camera_that_is_wrong_slow_or_lost_is_named_and_costs_no_shot(trouble, status):
    states, scores = fused(drives(2, 4), **trouble)
    assert (states[-1].health.cameras["side"].status, bool(states[-1].health.cameras["side"].advice)) == (status, True)
    assert scores["answered"] > 0.97 and scores["confidently_wrong"] < 0.01
    assert scores["landing_0.3s_m"]["p90"] < 0.3


def test_a_ball_that_only_another_camera_sees_is_tracked():
    rally = drives(2, 3)
    states, scores = fused(rally, main_sees=replace(rally, hidden_s=((0, 99, (0, 1)),)))
    assert ball_before(states, rally.shots[2].contacts[0][0] - 0.3).source == "other_camera"
    assert scores["landing_0.3s_m"]["median"] < 0.3


def machine(count, last_faster=1.0):
    rng, shots = np.random.default_rng(0), []
    for index in range(count):
        velocity = np.array([-22, 0.5, 4.6]) * (last_faster if index == count - 1 else 1) + rng.normal(0, 0.08, 3)
        shots.append(
            fly((shots[-1].t_end_s if shots else 0) + PAUSE_S, np.array([23, 0, 1.0]), velocity, 100, bounces=1)
        )
    return Rally(0, tuple(shots))


def test_a_ball_machine_is_learnt_and_its_one_long_ball_is_never_called_in():
    rally = machine(13, 1.25)
    states, truths = list(track_ideally(rally, sim_rig(), Settings())), truths_of(rally, -99)
    first, later = (ball_before(states, rally.shots[index].t_start_s + 0.2).landing for index in (0, 11))
    assert later.covariance[0][0] < first.covariance[0][0] / 3
    assert summarise([(truths[7:12], states)])["landing_hit+0.2s_m"]["median"] < 0.2
    long = rally.shots[-1]
    assert long.contacts[0][1][0] < -0.3
    calls = [s.ball.is_in for s in states if s.ball and long.t_start_s < s.t_capture_ns / 1e9 < long.contacts[0][0]]
    assert True not in calls and calls[-1] is False


@pytest.mark.parametrize(("sideways_m_s", "inside"), [(-5.0, True), (0.0, False)])
def test_a_serve_is_called_against_the_box_across_from_the_server(sideways_m_s, inside):
    serve = fly(0.1, np.array([23.5, 1.0, 2.8]), np.array([-40, sideways_m_s, -2.6]), 150)
    ball = ball_before(list(track_ideally(Rally(0, (serve,)), sim_rig(), Settings())), serve.contacts[0][0] - 0.05)
    assert 5.6 < serve.contacts[0][1][0] < 11
    assert (ball.is_serve, ball.is_in) == (True, inside)


def test_a_serves_intercept_is_honest_after_the_bounce():
    rally = drives(5, 12, SERVE)
    assert summarise([(truths_of(rally, 2.0), list(track_ideally(rally, sim_rig(), Settings())))])["inside_95"] >= 0.9


def played(text, source="sim:4:3"):
    with closing(Playback(source, parse_settings(text, Path("c")), Options(device="cpu"))) as playback:
        states = [state for _, state in playback]
        return states, playback.source.rally


def test_two_single_cameras_are_a_whole_system():
    states, rally = played(f'{SIM_POSE}[one_camera]\nfocal_px = 700\n{SIDE}source = "sim"\nfocal_px = 700\n')
    scores = summarise([(truths_of(rally, 2.0), states)])
    assert scores["landing_0.3s_m"]["median"] < 0.15 and scores["confidently_wrong"] < 0.01


def test_one_camera_reports_each_bounce_where_and_when_it_was():
    states, rally = played(
        f"{SIM_POSE.replace('1.4', '2.5').replace('pitch_deg = 0', 'pitch_deg = -12')}[one_camera]\nfocal_px = 900\n"
    )
    bounces = {event for state in states for event in state.events if event.kind == "bounce"}
    for event, shot in zip(sorted(bounces, key=lambda event: event.id), rally.shots, strict=True):
        assert event.t_ns / 1e9 == pytest.approx(shot.contacts[0][0], abs=0.01)
        assert math.dist(event.position, shot.contacts[0][1]) < 0.2
    assert summarise([(truths_of(rally, 2.0), states)])["inside_95"] > 0.8


def test_a_single_camera_that_pans_and_zooms_is_followed_by_the_lines():
    source = OneEyeSim(drives(0, 1), CameraSettings(position=(-4, 0, 4), pitch_deg=-14), 800)
    pipeline, wide = make_pipeline(source, one_camera=OneCameraSettings(focal_px=800)), render_court(source.rig, 0)
    for index, frame in zip(range(45), source.frames(), strict=False):
        true = source.rig.aimed((0.04 * index, -14 + 0.01 * index, 0, 800 + index / 2))
        lens, new = (np.array([[f, 0, 639.5], [0, f, 359.5], [0, 0, 1]]) for f in (800, true.focal_px))
        warp = new @ true.eye_from_court[0] @ source.rig.eye_from_court[0].T @ np.linalg.inv(lens)
        pipeline.step(replace(frame, image=cv2.warpPerspective(wide, warp, (1280, 720))), source.state)
    corner_m = np.array([5.5, 4.0, 0])
    assert math.dist(pipeline.rig.project(0, corner_m)[:2], true.project(0, corner_m)[:2]) < 2.5


def test_the_library_takes_another_cameras_frames(tmp_path):
    (tmp_path / "c").write_text(f"{SIM_POSE}[one_camera]\nfocal_px = 700\n{SIDE}focal_px = 700\n")
    settings, rally = load_settings(tmp_path / "c"), drives(4, 1)
    own, side = (OneEyeSim(rally, one.camera, 700) for one in (settings, settings.for_camera("side")))
    with Tracker(tmp_path / "c", device="cpu") as tracker:
        states = []
        for frame, other in zip(own.frames(), side.frames(), strict=True):
            states.append(tracker.step(frame.image, frame.t_capture_ns))
            tracker.add("side", other.image, other.t_capture_ns)
        with pytest.raises(InputError, match=r"other_cameras\.top"):
            tracker.add("top", other.image, 10**10)
    t_s, place_m = rally.shots[0].contacts[0]
    assert math.dist(ball_before(states, t_s - 0.2).landing.position, place_m) < 0.2


def test_calibrate_court_writes_another_cameras_pose(tmp_path):
    (config := tmp_path / "c.toml").write_text(f'{SIM_POSE}{SIDE.replace("58", "57")}source = "sim"\n')
    assert main(["calibrate", "court", "sim", "--config", str(config), "--camera", "side"]) == 0
    settings = load_settings(config)
    assert settings.other_cameras["side"].position == pytest.approx((8, -8, 2.2), abs=0.03)
    assert settings.other_cameras["side"].relative_to == "court" and settings.camera.relative_to is None


def test_mistakes_in_the_cameras_settings_are_named(tmp_path, capfd):
    for text, cause in (
        (SIM_POSE + SIDE, "no source"),
        (SIM_POSE + SIDE + 'source = "side.mp4"', "simulated"),
        (SIM_POSE + SIDE + 'source = "tcp://127.0.0.1:1"', "use ballsight run"),
        (SIM_POSE + "".join(SIDE.replace("side", f"c{n}") for n in range(9)), "8"),
    ):
        (tmp_path / "c").write_text(text)
        assert cause in refused(capfd, "track", "sim", "--config", tmp_path / "c", "--device", "cpu")


@pytest.mark.parametrize("remote", [True, False])
@pytest.mark.real_time
def test_a_live_camera_is_killed_and_rejoins_and_the_recording_replays_exactly(tmp_path, remote):
    endpoint, inbox, config = free_endpoint(), free_endpoint(), tmp_path / "c"
    config.write_text(f'{SIM_POSE}{SMALL}{SIDE}{SMALL}source = "{inbox if remote else "sim"}"\n')
    serve = [*COMMAND, "run", "sim", "--config", config, "--endpoint", endpoint, "--record", tmp_path / "r.mcap"]
    camera = [*COMMAND, "camera", "side", "sim", "--config", config, "--to", inbox] if remote else ["sleep", "999"]
    with running([*serve, "--record-frames", "none"]) as service, Subscriber(endpoint, accept="sim") as robot:

        def wait_for(status):
            return until(lambda: robot.receive(0.1), lambda s: s and s.health.cameras["side"].status == status, 90)

        with running(camera) as process:
            first = wait_for("ok")
            if not remote:
                child = subprocess.check_output(["pgrep", "-P", str(service.pid)], text=True).strip()
                subprocess.run(["pkill", "-9", "-P", child, "-f", "spawn_main"], check=True)
        assert process.returncode is not None
        wait_for("unheard")
        with running(camera):
            assert wait_for("ok").run_id == first.run_id
            until(robot.latest, lambda state: state and state.ball.landing, 60)
        service.send_signal(signal.SIGINT)
        assert service.wait(40) == 0
    recording = Recording(tmp_path / "r.mcap")
    assert any(entry.reports for entry in recording.entries())
    assert all(same for _, same in replay(recording, recording.settings))


def test_a_call_that_is_open_at_the_bounce_is_made_from_it():
    target = Target(Settings().court, Settings().intercept, None)
    calls = [call_bounce(np.array([x_m, 0, 0, -9, 0, 0]), 0.01 * np.eye(6), 0.033, target) for x_m in (0.3, 0, -0.4)]
    assert [call["is_in"] for call in calls] == [True, None, False]


def test_a_fit_that_no_launch_leads_to_is_left_as_it_is():
    conditions = Conditions(Settings())
    conditions.launches.learn(np.array([23, 0, 1, -22, 0, 4, 0, 0, 0.0]), np.eye(9))
    state = np.concatenate([[10, 0, 1, -900, 0, 0, 0, 0, 0], conditions.mean[9:]])
    assert conditions.launches.reweigh(state, np.eye(len(state)), conditions.physics, 2.0, 1.0)[0] == pytest.approx(
        state
    )


def test_a_pair_counts_once_although_other_cameras_have_a_frame_settled_twice():
    rig, settings = sim_rig(), Settings()
    shares = []
    for settles in (1, 2):
        pair = next(seen for seen in detections_of(drives(1, 1), rig) if len(seen) == 2)
        track = CourtTrack(Viewpoint(0, rig), pair, TrackContext(settings, Conditions(settings), 0))
        for _ in range(settles):
            track.settle()
        shares.append(track._depth.miss_share)
    assert shares[0] == shares[1] < 1


@pytest.mark.parametrize("seed", range(3))
def test_a_young_flight_does_not_take_the_opponent_for_its_ball_in_the_side_view(seed):
    rally, side = drives(seed, 1), sim_rig().at_pose(SIDE_POSE)
    shot = rally.shots[0]
    first_m = shot.at(math.ceil(shot.t_start_s * 60) / 60)
    opponent_m = first_m + 0.04 * (first_m - sim_rig().centres_m[0])  # in line with it, for the main camera
    clutter = [Detection(eye, *side.project(eye, opponent_m)[:2], 2.0, 0.5, "yolobr", 0.1) for eye in (0, 1)]
    late = replace(rally, hidden_s=((0, shot.t_start_s + 0.08, (0, 1)),))
    (_, busy), (_, bare) = fused(rally, side_sees=late, clutter=clutter), fused(rally, side_sees=late)
    assert busy["landing_hit+0.2s_m"] == pytest.approx(bare["landing_hit+0.2s_m"])


def test_a_far_speck_does_not_take_the_place_of_a_ball_that_is_flying_away():
    ours = fly(0.1, np.array([2.0, 0, 1]), np.array([16.0, 0, 6]), bounces=1)
    shoe = Trajectory(0.7, np.linspace((22.0, 2, 0.3), (21.9, 2.2, 0.3), round(0.07 / TICK_S)))
    for seed in range(5):
        states = list(track_ideally(Rally(seed, (ours,), (shoe,)), sim_rig(), Settings()))
        assert any(state.others for state in states)
        assert {state.ball.id for state in states if state.ball} == {1}


def test_a_ball_behind_the_court_has_no_events_and_only_the_ball_in_play_is_counted():
    rally = drives(2, 1)
    behind = fly(0.1, np.array([31.0, -3, 1.5]), np.array([0.0, 4, 1]))
    states, tally = list(track_ideally(replace(rally, strays=(behind,)), sim_rig(), Settings())), PlayTally()
    assert any(state.others for state in states)
    assert not [event for state in states for event in state.events if event.kind != "lost" and event.position[0] > 24]
    states = list(track_ideally(rally, sim_rig(), Settings()))
    stray = Event(id=99, kind="bounce", ball_id=99, t_ns=0, position=(9, 0, 0))
    for state in states:
        tally.note(state.model_copy(update={"events": (*state.events, stray)}))
    bounces = {event for state in states for event in state.events if event.kind == "bounce"}
    assert bounces and f"Bounces: {len(bounces)}." in tally.sentence()


def test_the_main_cameras_video_is_refused_as_another_cameras(tmp_path):
    (video := tmp_path / "main.mp4").touch()
    with pytest.raises(InputError, match="main camera's video"):
        source_of("side", parse_settings(f'{SIDE}source = "{video}"', Path("c")), str(video))
