"""Faults, against the real process. One service and one subscriber live through them all."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from ballsight.app import supervisor
from ballsight.common.tracebacks import TracebackLog
from ballsight_proto import Subscriber
from clients import until
from helpers import COMMAND, SIM_POSE, WITH_ZED, ballsight, free_endpoint, running


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    folder, endpoint, metrics = tmp_path_factory.mktemp("faults"), free_endpoint(), free_endpoint().rpartition(":")[2]
    (config := folder / "robot.toml").write_text(SIM_POSE + "[service]\nrestart_after_s = 3\n[court]\nlines = false\n")
    (trouble := folder / "trouble").write_text("")
    environment = WITH_ZED | {"ZED_TROUBLE": str(trouble), "NOTIFY_SOCKET": str(folder / "systemd")}
    arguments = ["run", "zed", "--config", config, "--endpoint", endpoint, "--device", "cpu"]
    with ExitStack() as stack:
        systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(environment["NOTIFY_SOCKET"])
        subscriber = stack.enter_context(Subscriber(endpoint))
        robot = SimpleNamespace(**locals())

        def start():
            robot.process = stack.enter_context(running([*COMMAND, *arguments, "--metrics", metrics], env=environment))

        robot.start = start
        start()
        yield robot


@pytest.fixture(autouse=True)
def no_trouble_left(request):
    """Or one failure would make every later test wait in vain."""
    robot = request.getfixturevalue("robot") if "robot" in request.fixturenames else None
    yield
    if robot:
        robot.trouble.write_text("")


def in_flight(robot):
    """And well in view. A ball that has left the picture rightly coasts on without any detector."""

    def in_view(state):
        return state and state.ball.landing and state.ball.pixel and not state.ball.bounces_since_hit

    state = until(robot.subscriber.latest, in_view, 120)
    assert time.monotonic_ns() < state.t_capture_ns + state.valid_for_ns + 20_000_000
    return state


def assert_holds(robot, t_fault_ns, grace_s=0.0):
    """From when the last good frame has expired, nothing may be acted on. Returns the statuses heard."""
    heard, expiry_ns = set(), t_fault_ns + grace_s * 1e9 + 3e9 / 60 + 20_000_000  # a frame may have been on its way
    while (now_ns := time.monotonic_ns()) < expiry_ns + 0.6e9:
        heard |= {state.status for state in [robot.subscriber.receive(0.002)] if state}
        assert now_ns < expiry_ns or robot.subscriber.latest() is None
    return heard


@pytest.mark.parametrize(
    ("trouble", "status", "restarts"),
    [
        ("unplugged", "no_camera", False),
        ("frozen", "bad_frames", False),
        ("corrupt", "bad_frames", False),
        ("repeat", "bad_frames", False),
        ("jump ahead", "bad_frames", False),
        ("jump back", "bad_frames", False),
        ("inference", "inference_error", False),
        ("hang", "no_camera", True),
        ("hang with the lock", None, True),
        ("crash", None, True),
    ],
)
@pytest.mark.real_time
def test_the_state_expires_and_both_sides_recover(robot, trouble, status, restarts):
    in_flight(robot)
    time.sleep(0.6)  # or it would count as a relapse of the last fault
    before = in_flight(robot)
    robot.trouble.write_text(trouble)
    # For 0.1 s a frozen picture is taken for a repeated one, and the ball coasts on its own flight.
    heard = assert_holds(robot, time.monotonic_ns(), 0.1 * (trouble == "frozen"))
    robot.trouble.write_text("")
    t_mended_ns, after = time.monotonic_ns(), in_flight(robot)
    assert status is None or status in heard
    assert after.ball.t_measured_ns > t_mended_ns - 0.5e9
    assert (after.run_id != before.run_id) is restarts


def test_a_detector_that_stays_broken_is_restarted(robot):
    before = in_flight(robot)
    robot.trouble.write_text("inference")
    time.sleep(4)
    robot.trouble.write_text("")
    assert in_flight(robot).run_id != before.run_id


@pytest.mark.parametrize(("trouble", "status"), [("knocked", "camera_moved"), ("unplugged", "no_camera")])
def test_a_restart_does_not_hide_a_fault(robot, trouble, status):
    before = in_flight(robot)
    robot.trouble.write_text("crash")
    time.sleep(0.3)
    robot.trouble.write_text(trouble)
    until(robot.subscriber.receive, lambda state: state and state.run_id != before.run_id and state.seq > 3, 60)
    assert assert_holds(robot, time.monotonic_ns()) == {status}
    robot.trouble.write_text("")
    in_flight(robot)


def test_a_second_instance_is_refused_and_disturbs_nothing(robot):
    before, second = in_flight(robot), ballsight(*robot.arguments, env=WITH_ZED)
    assert (second.returncode, "in use" in second.stderr) == (2, True)
    assert in_flight(robot).run_id == before.run_id


def test_systemd_and_prometheus_are_told(robot):
    in_flight(robot)
    assert [robot.systemd.recv(99) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    text = opener.open(f"http://127.0.0.1:{robot.metrics}/metrics").read().decode()
    assert 'ballsight_messages_total{status="tracking"}' in text
    assert "ballsight_latency_seconds_bucket" in text


def test_kill_9_and_a_new_start(robot):
    before = in_flight(robot)
    robot.process.send_signal(signal.SIGKILL)
    assert_holds(robot, time.monotonic_ns())
    robot.start()
    assert in_flight(robot).run_id != before.run_id


def test_under_journald_a_line_has_its_priority_and_no_name(tmp_path):
    (tmp_path / "robot.toml").write_text(SIM_POSE.replace("yaw_deg = 0\n", ""))
    with (tmp_path / "journal").open("w") as journal:
        stream = (tmp_path / "journal").stat()
        environment = WITH_ZED | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        command = [*COMMAND, "run", "--config", tmp_path / "robot.toml", "--endpoint", free_endpoint()]
        with running(command, env=environment, stderr=journal, stdout=subprocess.DEVNULL):
            text = until((tmp_path / "journal").read_text, lambda text: "publishing" in text, 120)
    assert "\n<4>taking 0 for camera.yaw_deg\n<6>publishing" in text


def test_a_camera_that_hangs_while_it_is_opened_is_named(caplog):
    def work(heartbeat):
        with heartbeat.opening(0.05):
            time.sleep(60)

    assert (supervisor.supervise(work), "hangs while it is being opened" in caplog.text) == (1, True)


def test_a_crash_loop_backs_off_and_starves_the_watchdog(monkeypatch):
    def work(heartbeat):
        heartbeat.beat(5, live=True)
        threading.Event().wait(0.25)
        os._exit(0 if heartbeat.restarts == 5 else 9)

    history = []
    monkeypatch.setattr(supervisor, "notify", history.append)
    monkeypatch.setattr(supervisor, "time", SimpleNamespace(sleep=history.append, monotonic=time.monotonic))
    assert supervisor.supervise(work) == 0
    assert (history[0], history[-3:]) == ("READY=1", [1, 2, 4])


def test_a_numpy_that_another_package_cannot_use_is_named(tmp_path):
    (record := tmp_path / "pyzed-5.1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: pyzed\nVersion: 5.1\nRequires-Dist: numpy>=9\n")
    result = ballsight("doctor", "sim", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (result.returncode, "pyzed needs NumPy >=9" in result.stdout) == (1, True)


def test_an_interrupt_that_compiled_code_has_wrapped_still_stops_the_loop():
    (error := SystemError()).__cause__ = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        TracebackLog().report("tracking", error)


def test_two_signals_at_once_stop_the_service_quietly(capfd):
    both = {signal.SIGINT, signal.SIGTERM}

    def work(heartbeat):
        sys.unraisablehook = sys.__unraisablehook__  # pytest's own would hide the complaint
        signal.pthread_sigmask(signal.SIG_BLOCK, both)
        for number in both:
            signal.raise_signal(number)
        try:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, both)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, both)  # as any cleaning up may, it looks for pending signals

    assert (supervisor.supervise(work), capfd.readouterr().err) == (0, "")
