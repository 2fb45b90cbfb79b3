"""The ZED source, against the double."""

import itertools
import json
import math
import sys
import time
import types
from collections import deque
from contextlib import closing

import pytest

import zed_double as sl
from ballsight.app.assembly import assemble
from ballsight.app.live import serve
from ballsight.app.opening import open_source
from ballsight.camera import zed
from ballsight.camera.source import Fault
from ballsight.cli.main import main
from ballsight.common.errors import WELL, InputError
from ballsight.config.settings import CameraSettings, Settings
from ballsight.publish.publisher import Publisher
from ballsight.publish.sockets import PRIVATE_ENDPOINT
from ballsight.sim.filming import POSE, SimSource
from ballsight_proto import Subscriber
from clients import until
from helpers import SIM_POSE, free_endpoint, rectified_sim


@pytest.fixture(scope="module")
def sim():
    return rectified_sim()


@pytest.fixture
def bench(monkeypatch, sim):
    monkeypatch.setattr(zed, "REOPEN_WAIT_S", (0.01, 0.04))
    return sl.plug_in(monkeypatch, sl.Bench(sim))


def open_zed(name="zed", **camera):
    return open_source(name, Settings(camera=CameraSettings(**POSE, **camera)))[0]


def test_it_opens_with_depth_off_a_short_exposure_and_metres(bench):
    source = open_zed("zed:27001", resolution="VGA", fps=60)
    (init,) = bench.inits
    assert (init.depth_mode, init.depth_stabilization, init.camera_disable_self_calib) == (sl.DEPTH_MODE.NONE, 0, True)
    assert (init.camera_resolution, init.camera_fps, init._serial) == (sl.RESOLUTION.VGA, 60, 27001)
    assert bench.settings == {"EXPOSURE": 17, "GAIN": 60}
    assert source.calibration.translation_m.tolist() == [-0.12, 0, 0]
    assert source.calibration.row_time_us == 15.6


def test_a_zed_x_has_microseconds_and_a_global_shutter(bench):
    bench.model = sl.MODEL.ZED_X
    assert open_zed(exposure_us=900, gain=0).calibration.row_time_us == 0
    assert bench.settings == {"EXPOSURE_TIME": 900, "ANALOG_GAIN": 1000}


def test_frames_outlive_the_reused_buffer_and_are_on_the_monotonic_clock(bench):
    source = open_zed(capture_delay_ms=40)
    first, second = source.read(), source.read()
    assert (first.image == bench.sim.render(0)).all()
    assert (second.image == bench.sim.render(1)).all()
    assert second.t_capture_ns - first.t_capture_ns == pytest.approx(1e9 / 60, abs=1e6)
    assert second.t_arrival_ns - second.t_capture_ns == 40_000_000
    assert 0 < time.monotonic_ns() - second.t_arrival_ns < 1e9


@pytest.mark.parametrize("code", ["SENSORS_DATA_REQUIRED", "POTENTIAL_CALIBRATION_ISSUE", "CONFIGURATION_FALLBACK"])
def test_a_warning_keeps_the_frame_and_is_told_once(bench, code):
    bench.grabs = {1: code, 2: code}
    source = open_zed()
    assert [source.read().index for _ in range(4)] == [0, 1, 2, 3]
    assert source.warnings == (code.lower(),)


def test_corrupt_frames_and_bad_stamps_are_skipped_and_leave_a_gap(bench):
    bench.grabs = {1: "CORRUPTED_FRAME"}
    bench.stamps = {3: lambda _: 0, 5: lambda ns: ns - 16_666_666, 7: lambda ns: ns + 3600 * 10**9}
    source = open_zed()
    assert [source.read().index for _ in range(5)] == [0, 2, 4, 6, 8]


@pytest.mark.parametrize("step_ns", [8_000_000, -8_000_000, 3600 * 10**9, -3600 * 10**9])
def test_a_step_of_the_wall_clock_costs_one_frame_and_no_time(bench, monkeypatch, step_ns):
    # Frame 2 is stamped before the step and read after it.
    source, clock = open_zed(), types.SimpleNamespace(monotonic_ns=time.monotonic_ns)
    clock.time_ns = lambda: time.time_ns() + step_ns * (bench.count >= 2)
    bench.stamps = dict.fromkeys(range(3, 9), lambda ns: ns + step_ns)
    monkeypatch.setattr(zed, "time", clock)
    frames = [source.read() for _ in range(4)]
    assert [frame.index for frame in frames] == [0, 1, 3, 4]
    assert frames[3].t_capture_ns - frames[0].t_capture_ns == pytest.approx(4e9 / 60, abs=1e6)


def test_the_delay_comes_from_the_model_and_is_part_of_the_times_sigma(bench):
    assert open_zed(capture_delay_ms=31.0).delay == (31_000_000, 2_000_000, "measured")
    assert open_zed(capture_delay_ms=31.0, capture_delay_fps=100).delay.basis == "assumed"
    source = open_zed()
    pipeline = assemble(source, Settings(camera=CameraSettings(**POSE)), "cpu", None, real_time=True)
    source.close()  # so that the scene starts now
    state = [pipeline.step(source.read(), source.state) for _ in range(62)][-1]
    assert (state.health.capture_delay, state.health.capture_delay_ms) == ("assumed", 37.5)
    assert state.ball.landing.t_sigma_ns > 5_000_000
    bench.model = sl.MODEL.ZED_X
    assert open_zed().delay.sigma_ns == 16_666_667


def test_a_run_of_corrupt_frames_is_a_fault(bench):
    bench.grabs = dict.fromkeys(range(7), "CORRUPTED_FRAME")
    assert open_zed().read() == Fault("bad_frames")


def test_rebooting_gives_no_frame_and_no_reopening(bench):
    bench.grabs = {1: "CAMERA_REBOOTING"}
    source = open_zed()
    assert [getattr(source.read(), "status", "frame") for _ in range(3)] == ["frame", "no_camera", "frame"]
    assert len(bench.inits) == 1


def test_a_lost_camera_is_reopened_by_its_serial(bench):
    source = open_zed()
    before = source.read()
    bench.grabs, bench.opens = {1: "CAMERA_NOT_DETECTED"}, deque(["CAMERA_NOT_DETECTED"] * 2)
    assert [source.read() for _ in range(3)] == [Fault("no_camera")] * 3
    assert source.read().calibration is before.calibration
    assert bench.inits[-1]._serial == 27001


def test_a_changed_configuration_is_read_again_and_used(bench):
    source = open_zed()
    pipeline = assemble(source, Settings(camera=CameraSettings(**POSE)), "cpu", None, real_time=True)
    pipeline.step(source.read(), source.state)
    bench.sim, bench.grabs = rectified_sim(300), {1: "SENSOR_CONFIGURATION_CHANGED"}
    until(lambda: pipeline.step(source.read(), source.state), lambda state: state.status in WELL, 30)
    assert pipeline.rig.focal_px == 300


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        ("CAMERA_NOT_DETECTED", "plug"),
        ("LOW_USB_BANDWIDTH", "USB 3"),
        ("CANNOT_START_CAMERA_STREAM", "other program"),
        ("CALIBRATION_FILE_NOT_AVAILABLE", "calib.stereolabs.com"),
        ("FAILURE", "ZED_Diagnostic"),
    ],
)
def test_a_failure_to_open_names_its_mend(bench, code, remedy):
    bench.opens.append(code)
    with pytest.raises(InputError, match=f"{code}.*{remedy}"):
        open_zed()


def test_svo_recording_stops_with_a_warning_and_the_frames_go_on(bench, tmp_path):
    (source := open_zed()).record_svo(tmp_path / "a.svo2")
    with pytest.raises(InputError, match="not taken"):
        source.record_svo(tmp_path / "a.svo2")
    assert (source.read().index, source.warnings) == (0, ())
    for bench.disk_full in (True, False):
        source.read()
    assert source.warnings == ()
    bench.disk_full = True
    assert ([source.read() for _ in range(32)][-1].index, source.warnings) == (34, ("recording_stopped",))


def test_an_sdk_that_holds_the_lock_is_refused_and_an_old_one_keeps_its_dark_frames(bench):
    bench.version = "4.2.5"
    with pytest.raises(InputError, match=r"5\.0\.2 or later"):
        open_zed()
    bench.version, bench.grabs = "5.1.0", dict.fromkeys(range(9), "CORRUPTED_FRAME")
    assert open_zed().read().index == 0


@pytest.mark.real_time
def test_the_thorough_doctor_tries_the_camera_and_saves_nothing_private(bench, tmp_path):
    (tmp_path / "robot.toml").write_text(SIM_POSE)
    config, saved = str(tmp_path / "robot.toml"), tmp_path / "findings.json"
    main(["doctor", "zed", "--config", config, "--endpoint", free_endpoint(), "--thorough", str(saved)])
    found = {one["subject"]: one for one in json.loads(saved.read_text())["findings"]}
    assert found.keys() >= {"rate", "stamps", "dropped", "latency", "brightness", "faults"}
    assert (found["brightness"]["verdict"], str(tmp_path) in saved.read_text()) == ("ok", False)


def test_the_pypi_package_of_the_same_name_is_named(monkeypatch, tmp_path):
    (tmp_path / "pyzed.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="pip uninstall pyzed"):
        open_zed()
    del sys.modules["pyzed"]


def test_an_svo_is_tracked_to_its_end_on_its_own_stamps(bench, tmp_path):
    (tmp_path / "toss.svo2").write_bytes(b"svo")
    (tmp_path / "robot.toml").write_text("[camera]\nposition = [-0.5, 0.2, 1.4]\ncapture_delay_ms = 0\n")
    out = tmp_path / "out.jsonl"
    assert (
        main(["track", str(tmp_path / "toss.svo2"), "--config", str(tmp_path / "robot.toml"), "--out", str(out)]) == 0
    )
    states = [json.loads(line) for line in out.read_text().splitlines()]
    assert len(states) == bench.sim.rally_frames
    assert (states[0]["origin"], states[0]["t_capture_ns"], bench.settings) == ("replay", sl.SVO_START_NS, {})
    t_s, place_m = bench.sim.rally.shots[0].contacts[0]
    landing = states[int((t_s - 0.2) * 60)]["ball"]["landing"]
    assert math.dist(landing["position"], place_m) < 0.25
    assert landing["t_ns"] - sl.SVO_START_NS == pytest.approx(t_s * 1e9, abs=1e7)


def test_a_controller_gets_a_live_landing_and_nothing_during_an_outage(bench):
    bench.grabs = dict.fromkeys(range(50, 72), "CAMERA_REBOOTING")
    source, heard = open_zed(capture_delay_ms=500), []  # a long delay keeps states valid on a slow machine
    pipeline = assemble(source, Settings(camera=CameraSettings(**POSE)), "cpu", None, real_time=True)
    source.close()  # so that the scene starts now
    with (
        closing(Publisher(PRIVATE_ENDPOINT)) as publisher,
        Subscriber(publisher.endpoint) as subscriber,
        closing(serve(source, pipeline, publisher)) as service,
    ):
        for sent in itertools.takewhile(lambda _: bench.count < 100, service):
            heard.append((sent, subscriber.latest(0.2)))
    assert any(state and state.origin == "live" and state.ball.landing for _, state in heard)
    faults = [(sent, state) for sent, state in heard if sent.status == "no_camera"]
    assert len(faults) >= 2
    assert all((state, sent.ball, sent.frame, sent.valid_for_ns) == (None, None, None, 0) for sent, state in faults)
    assert heard[-1][0].frame > 72


def test_a_lower_rate_brings_its_own_delay_and_validity(bench):
    source = open_zed()
    pipeline = assemble(source, Settings(camera=CameraSettings(**POSE)), "cpu", None, real_time=True)
    bench.sim.fps, bench.grabs = 30, {0: "CONFIGURATION_FALLBACK"}
    state = until(lambda: pipeline.step(source.read(), source.state), lambda state: state.status in WELL, 30)
    assert (state.health.capture_delay_ms, state.valid_for_ns) == pytest.approx((83, 183e6), rel=0.01)


def test_without_lines_the_imu_names_a_wrong_tilt(bench):
    source, camera = open_zed(), CameraSettings(**POSE | {"pitch_deg": 15})
    pipeline = assemble(source, Settings(camera=camera, court={"lines": False}), "cpu", None, real_time=True)
    state = until(lambda: pipeline.step(source.read(), source.state), lambda state: state.status != "checking", 30)
    assert (state.status, "IMU" in state.health.advice) == ("bad_pose", True)


def test_a_dark_picture_raises_the_exposure_and_the_gain(bench):
    bench.sim = rectified_sim()  # another test lowers the shared one's frame rate, which the percentage depends on
    bench.trouble = lambda count: bench.sim.render(count) // 6
    source = open_zed()
    for _ in range(120):
        source.read()
    assert bench.settings == {"EXPOSURE": 36, "GAIN": 100}
    assert source.exposure_us() == pytest.approx(4000)


def test_a_camera_that_hangs_upside_down_passes_the_imu_check(bench):
    camera = CameraSettings(**POSE | {"roll_deg": 180})
    bench.sim = SimSource(bench.sim.rally, camera, calibration=bench.sim.calibration)
    source = open_zed()
    pipeline = assemble(source, Settings(camera=camera, court={"lines": False}), "cpu", None, real_time=True)
    state = until(lambda: pipeline.step(source.read(), source.state), lambda state: state.status != "checking", 30)
    assert (state.status in WELL, source.up()[1]) == (True, pytest.approx(9.81))
