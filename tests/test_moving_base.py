import itertools
import json
import math
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ballsight.app.searches import plan_search
from ballsight.audit.auditor import RidingAuditor
from ballsight.cli.main import main
from ballsight.config.settings import BaseSettings, CameraSettings, Settings
from ballsight.config.settings_file import load_settings
from ballsight.detect.correlation import best_correlation
from ballsight.detect.stereo import RidingDetector
from ballsight.flight.hindsight import LEADS_S, Prediction
from ballsight.geometry.base_poses import PoseHistory
from ballsight.geometry.frame import LEFT, RIGHT, Frame
from ballsight.geometry.lens import ray_from_pixel
from ballsight.geometry.rig import Rig, poses_apart
from ballsight.sim.drive import reported_poses, true_pose
from ballsight.sim.rally import drives
from ballsight.sim.riding import ScriptedSim
from ballsight.survey.findings import CourtCheck, Survey
from ballsight.survey.line_samples import at_middle_row
from ballsight.tools.evaluate.scenes import summarise, truths_of
from ballsight_proto import BasePose, Subscriber
from helpers import COMMAND, ballsight, free_endpoint, make_pipeline, refused, running, toss, write_video, write_yaml

MOUNT = "[camera]\nposition = [0.2, 0.0, 1.4]  # the mast\nyaw_deg = 0\npitch_deg = 0\nroll_deg = 0\n"


def exact_pose(t_s, **keys):
    position_m, rotation = true_pose(t_s)
    return BasePose(t_ns=round(t_s * 1e9), position=position_m, quaternion_xyzw=rotation.as_quat(), **keys)


def test_poses_are_interpolated_and_extrapolated_for_20_ms_at_most():
    track = PoseHistory(BaseSettings())
    for tick in (*range(50), *range(70, 100)):
        pose = exact_pose(tick / 100)  # a quaternion's sign means nothing
        track.add(pose.model_copy(update={"quaternion_xyzw": np.multiply(pose.quaternion_xyzw, (-1) ** tick)}))
    for t_s in (0.033, 0.485, 0.8, 1.009):
        motion, (position_m, rotation) = track.at(round(t_s * 1e9)), true_pose(t_s)
        assert math.dist(motion.position_m, position_m) < 0.003
        assert (Rotation.from_matrix(motion.rotation) * rotation.inv()).magnitude() < 0.015
        assert math.hypot(*motion.rates[:3]) == pytest.approx(2, abs=0.01)
    assert [track.at(t_ms * 10**6) for t_ms in (-1, 600, 1011)] == [None] * 3
    assert not track.add(exact_pose(0.5))
    track.add(exact_pose(1.0, covariance=np.eye(6).tolist()))
    assert track.at(10**9) is None
    assert track.dropped == {"out_of_order": 1, "too_unsure": 1}


def test_predictions_hold_and_stay_honest_while_the_base_drives():
    source = ScriptedSim(drives(7, 3))
    pipeline = make_pipeline(source, base=BaseSettings())
    states = [pipeline.step(frame, source.state) for frame in iter(source.read, None)]
    scores = summarise([(truths_of(source.rally, 2.0), states)])
    assert max(scores[f"{kind}_0.3s_m"]["median"] for kind in ("landing", "intercept")) < 0.2
    assert scores["inside_95"] > 0.8
    assert len({state.ball.id for state in states if state.ball}) == len(source.rally.shots)


@pytest.fixture(scope="module")
def frames():
    source = ScriptedSim(toss().rally, CameraSettings(resolution="VGA"))
    return source, list(iter(source.read, None))


def states_with(frames, change):
    pipeline = make_pipeline(frames[0], base=BaseSettings())
    return [pipeline.step(replace(frame, poses=tuple(change(frame))), frames[0].state) for frame in frames[1]]


def test_without_fresh_poses_there_is_no_ball_and_then_it_recovers(frames):
    states = states_with(frames, lambda frame: () if 35 <= frame.index < 45 else frame.poses)
    assert {(state.status, state.ball, state.valid_for_ns) for state in states[38:44]} == {("no_pose", None, 0)}
    assert states[33].status == states[55].status == "tracking"


def test_pose_uncertainty_widens_the_covariances_and_a_pose_moves_the_plane(frames):
    def ball(sigma_m):
        keys = {"covariance": np.diag([sigma_m**2] * 3 + [1e-6] * 3).tolist(), "plane_x": 3.0}
        return states_with(frames, lambda frame: (pose.model_copy(update=keys) for pose in frame.poses))[50].ball

    sure, unsure = ball(0.005), ball(0.08)
    assert unsure.covariance[1][1] > 0.07**2 > sure.covariance[1][1]
    assert unsure.landing.covariance[1][1] > 0.07**2 + sure.landing.covariance[1][1] / 2
    assert unsure.intercept.covariance[0][0] > sure.intercept.covariance[0][0]
    assert sure.intercept.position[0] == pytest.approx(3.0)


def test_hindsight_never_narrows_what_the_poses_uncertainty_adds(frames):
    source, keys = frames[0], {"covariance": np.diag([0.08**2] * 3 + [1e-6] * 3).tolist()}
    pipeline = make_pipeline(source, base=BaseSettings())
    for frame in frames[1][:51]:
        for hindsight in pipeline._parts.tracker._conditions.hindsights.values():
            exact = Prediction(0.0, np.zeros(2), np.eye(2))
            hindsight.learn(dict.fromkeys(LEADS_S, exact), exact.place_m)
        poses = tuple(pose.model_copy(update=keys) for pose in frame.poses)
        ball = pipeline.step(replace(frame, poses=poses), source.state).ball
    assert min(ball.landing.covariance[1][1], ball.intercept.covariance[0][0]) > 0.07**2


@pytest.mark.parametrize(("pitch_deg", "height_m"), [(0.0, 0.0), (0.5, 0.04)])
def test_the_lines_trim_a_wrong_mount_and_leave_a_right_one(pitch_deg, height_m):
    rng, auditor = np.random.default_rng(0), RidingAuditor(Settings(base=BaseSettings()))
    true = Rig.from_settings(toss().calibration, toss().camera)
    stated, poses = true.at_pose(true.pose + np.array([0, 0, height_m, 0, pitch_deg, 0])), PoseHistory(BaseSettings())
    for tick in range(2):
        poses.add(BasePose(t_ns=tick * 10**7, position=(0, 0, 0), quaternion_xyzw=(0, 0, 0, 1)))
    stated = stated.on_base(poses.at(0))
    for _ in range(20):
        wander = rng.normal(0, (0.01, 0.01, 0.002, 0.1, 0.1, 0.1))
        offsets = dict.fromkeys(("disparity_offset_px", "row_offset_px", "baseline_sigma_m", "misfit_px"), 0)
        court = CourtCheck(pose=true.pose + wander, sigmas=[0] * 6, baseline_m=true.baseline_m, **offsets)
        auditor.take_survey(Survey(eyes=None, court=court, assumed_pose=auditor.corrected(stated).pose), stated)
    apart_m, apart_deg = poses_apart(auditor.corrected(stated).pose, true.pose)
    assert (apart_m < height_m / 4 + 1e-6, apart_deg < pitch_deg / 8 + 1e-4) == (True, True)
    assert (auditor.finding, "pose_corrected" in auditor.warnings) == (None, bool(pitch_deg))


def test_the_lines_are_read_as_at_the_middle_rows_instant(frames):
    poses = PoseHistory(BaseSettings())
    for tick in range(10):
        poses.add(exact_pose(tick / 100))
    rig = Rig.from_settings(frames[0].calibration, frames[0].camera).on_base(poses.at(5 * 10**7))
    for eye, point_m in itertools.product((LEFT, RIGHT), np.array([(3.0, 1.0, 0.0), (5.0, -1.0, 0.0)])):
        ray = rig.eye_from_court[eye] @ (point_m - rig.centres_m[eye])
        seen = np.array([[0, *ray_from_pixel(rig.lenses[eye], *rig.project(eye, point_m)[:2]), 1]])
        errors_px = [
            rig.focal_px * math.dist(one[0, 1:3], ray[:2] / ray[2]) for one in (seen, at_middle_row(seen, rig, eye))
        ]
        assert errors_px[1] < 0.01 < 0.1 < errors_px[0]


@pytest.fixture(scope="module")
def recording(frames, tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    write_video(folder / "video.mp4", [frame.image for frame in frames[1]])
    write_yaml(folder / "stereo.yaml", frames[0].calibration)
    (folder / "robot.toml").write_text(MOUNT + 'calibration = "stereo.yaml"\nrow_time_us = 15.7\n[base]\n')
    return folder, [str(folder / "video.mp4"), "--config", str(folder / "robot.toml"), "--poses", str(folder / "p")]


def write_poses(folder, skew_ns=0):
    lines = [pose.model_dump_json() for pose in itertools.islice(reported_poses(0, skew_ns), 400)]
    (folder / "p").write_text("\ufeff" + "\r\n".join([*lines, "", " "]), "utf-8")


def test_track_replays_poses(recording, capfd):
    write_poses(recording[0])
    assert main(["track", *recording[1]]) == 0
    t_s, place_m = toss().rally.shots[0].contacts[0]
    state = json.loads(capfd.readouterr().out.splitlines()[int((t_s - 0.15) * 60)])
    assert math.dist(state["ball"]["landing"]["position"], place_m) < 0.4
    assert "give --poses" in refused(capfd, "track", *recording[1][:3])
    (recording[0] / "p").write_text('\n{"t_ns": 0, "position": [0, 0, 0], "quaternion_xyzw": [0, 0, 0, 2]}')
    assert "line 2: quaternion_xyzw" in refused(capfd, "track", *recording[1])


def test_bench_replays_poses(recording):
    write_poses(recording[0])
    done = ballsight("bench", *recording[1], "--duration", "1")
    assert (done.returncode, "stand still" in done.stderr) == (0, False), done.stderr


def test_both_eyes_past_is_whole_again_when_the_base_stops():
    rig = Rig.from_settings(toss().calibration, toss().camera)
    detector = RidingDetector(plan_search(Settings(), "cpu", None).make, rig, 0.066)
    image = np.full((rig.height_px, 2 * rig.width_px, 3), 90, np.uint8)
    detector.restart(Frame(image, 0, 0))
    for index in range(40):
        turned = rig.at_pose(rig.pose + np.eye(6)[3] * min(index, 10))
        detector.take(Frame(image.copy(), index, index * 10**9 // 60), turned, frozen=False)
        detector.detect([])
        detector.explore([])
        detector.settle([])
    assert not detector.history.shifted
    assert {*np.unique(detector.history.images)} == {90}


def test_scenery_is_recognised_as_opencv_would():
    image = cv2.blur(np.random.default_rng(0).integers(0, 256, (19, 21, 3), np.uint8), (3, 3))
    for patch in (image[3:14, 5:16].copy(), image[::-1][:11, :11].copy()):
        expected = cv2.matchTemplate(image, patch, cv2.TM_CCOEFF_NORMED).max()
        assert best_correlation(patch, image) == pytest.approx(expected, abs=1e-3)


def test_the_delay_command_recovers_40_ms_from_a_recording(recording, capfd):
    write_poses(recording[0], skew_ns=-40_000_000)
    assert main(["delay", *recording[1]]) == 0
    assert float(capfd.readouterr().out.split()[4]) == pytest.approx(40, abs=2)
    still = [exact_pose(0).model_copy(update={"t_ns": tick * 10**7}).model_dump_json() for tick in range(200)]
    (recording[0] / "p").write_text("\n".join(still))
    assert "to and fro" in refused(capfd, "delay", *recording[1])


@pytest.mark.real_time
def test_the_delay_command_measures_a_running_camera_and_writes_the_result(tmp_path):
    endpoint, poses, config = free_endpoint(), free_endpoint(), tmp_path / "robot.toml"
    config.write_text(MOUNT + f'resolution = "VGA"\ncapture_delay_ms = 40\n[base]\npose_endpoint = "{poses}"\n')
    command = [*COMMAND, "delay", "sim", "--config", config, "--endpoint", endpoint, "--duration", "3"]
    with running(command) as process, Subscriber(endpoint, pose_endpoint=poses) as robot:
        while process.poll() is None:
            t_ns = time.monotonic_ns()
            robot.send_pose(exact_pose(t_ns / 1e9))
            time.sleep(0.004)
    camera = load_settings(config).camera
    assert (process.returncode, camera.capture_delay_ms) == (0, pytest.approx(40, abs=3))
    assert camera.capture_delay_sigma_ms < 2
    assert "# the mast" in config.read_text()
