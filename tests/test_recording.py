import json
import math
import os
import resource
import signal
import statistics
import subprocess
import time

import pytest
from mcap.reader import make_reader

from ballsight.app.replay import replay
from ballsight.cli.main import main
from ballsight.record.reader import Recording
from ballsight_proto import BasePose, Subscriber
from clients import until
from helpers import COMMAND, SIM_POSE, TESTS, WITH_ZED, free_endpoint, refused, running


def record(folder, during, source="zed", settings=SIM_POSE, poses=None, **options):
    """Runs the service until `during` returns. Gives the file, and the service's log."""
    (config := folder / "robot.toml").write_text(settings)
    (trouble := folder / "trouble").write_text("")
    command = [*COMMAND, "run", source, "--config", config, "--endpoint", (endpoint := free_endpoint())]
    options |= {"env": WITH_ZED | {"ZED_TROUBLE": str(trouble)}, "stderr": subprocess.PIPE, "text": True}
    with (
        running([*command, "--record", folder / "räum.mcap"], **options) as service,
        Subscriber(endpoint, pose_endpoint=poses, accept="sim") as subscriber,
    ):
        during(subscriber, service, trouble)
        service.terminate()
        return folder / "räum.mcap", service.communicate(timeout=30)[1]


def family_of(service):
    """The supervisor, the service and the recorder."""
    family = [service.pid]
    for _ in range(2):
        family.append(int(subprocess.check_output(["pgrep", "-P", str(family[-1])])))
    return family


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    heard = []

    def during(subscriber, service, trouble):
        for kind, last_frame in (("", 200), ("inference", 240), ("unplugged", None), ("", 330)):
            trouble.write_text(kind)
            until(
                lambda: heard.extend(filter(None, [subscriber.receive(0.1)])) or heard,
                lambda _, last=last_frame: heard and ((heard[-1].frame or 0) >= last if last else not heard[-1].frame),
                120,
            )

    return record(tmp_path_factory.mktemp("recording"), during)[0], heard


def test_replay_from_the_detections_gives_the_live_states_exactly(recorded, tmp_path):
    path, heard = recorded
    assert main(["replay", str(path), "--out", str(tmp_path / "again.jsonl")]) == 0
    again = [json.loads(line) for line in (tmp_path / "again.jsonl").read_text().splitlines()]
    assert {"tracking", "inference_error", "no_camera"} <= {state.status for state in heard}
    for state in heard[:-2]:  # the service may be stopped between sending and recording
        live = json.loads(state.model_dump_json())
        assert all(again[state.seq][key] == live[key] for key in ("status", "t_capture_ns", "ball", "others", "events"))
    assert {state["origin"] for state in again} == {"replay"}
    recording = Recording(path)
    assert all(same for _, same in replay(recording, recording.settings))


def test_replay_from_the_video_is_close(recorded, tmp_path):
    path, heard = recorded
    assert main(["track", str(path), "--out", str(tmp_path / "again.jsonl")]) == 0
    again = {s["frame"]: s["ball"] for s in map(json.loads, (tmp_path / "again.jsonl").read_text().splitlines())}
    pairs = [(s.ball, again[s.frame]) for s in heard if s.ball and s.ball.landing and again.get(s.frame)]
    assert len(pairs) > 20
    assert statistics.median(math.dist(live.position, ball["position"]) for live, ball in pairs) < 0.05


def test_it_is_indexed_mcap_with_schemas(recorded):
    with recorded[0].open("rb") as file:
        summary = make_reader(file).get_summary()
    assert len(summary.channels) == 7
    assert "foxglove.CompressedVideo" in {schema.name for schema in summary.schemas.values()}
    assert all(b"$ref" not in schema.data for schema in summary.schemas.values())


def test_a_moving_bases_run_replays_exactly(tmp_path):
    def during(subscriber, *_):
        def drive():
            t_ns = time.monotonic_ns()
            place = (0, 0.5 * math.sin(t_ns / 1e9), 0)
            subscriber.send_pose(BasePose(t_ns=t_ns, position=place, quaternion_xyzw=(0, 0, 0, 1), plane_x=1.5))
            return subscriber.latest()

        until(drive, lambda state: state and state.ball.bounces_since_hit, 120)

    settings = (
        f'[camera]\nresolution = "VGA"\ncapture_delay_ms = 40\n[base]\npose_endpoint = "{(poses := free_endpoint())}"\n'
    )
    recording = Recording(record(tmp_path, during, "sim", settings, poses)[0])
    states, same = zip(*replay(recording, recording.settings), strict=True)
    assert all(same)
    assert any(state.ball and state.ball.intercept for state in states)


def test_after_kill_9_of_every_process_it_opens_up_to_its_last_second(tmp_path):
    last = []

    def during(subscriber, service, _):
        last.append(until(subscriber.receive, lambda state: state and state.seq > 150, 120))
        for pid in reversed(family_of(service)):
            os.kill(pid, signal.SIGKILL)

    *_, entry = Recording(record(tmp_path, during)[0]).entries()
    assert last[0].t_publish_ns - entry.state.t_publish_ns < 1e9


def test_a_full_disk_stops_the_recording_and_not_the_service(tmp_path):
    def during(subscriber, service, _):
        until(subscriber.receive, bool, 120)
        resource.prlimit(family_of(service)[-1], resource.RLIMIT_FSIZE, (500_000, 500_000))
        until(subscriber.receive, lambda state: state and "recording_stopped" in state.health.warnings)
        until(subscriber.latest, bool)

    path, log = record(tmp_path, during)
    assert "stopped recording" in log
    assert "File too large" in log
    assert Recording(path).opening.run.origin == "live"


def test_bad_recordings_and_a_taken_name_are_refused(recorded, tmp_path, capfd):
    assert "already exists" in refused(capfd, "run", "sim", "--record", recorded[0], "--endpoint", free_endpoint())
    (tmp_path / "junk.mcap").write_bytes(b"junk" * 99)
    assert "not a ballsight recording" in refused(capfd, "replay", tmp_path / "junk.mcap")
    content = recorded[0].read_bytes().replace(b"format\x01\x00\x00\x001", b"format\x01\x00\x00\x009", 1)
    (tmp_path / "new.mcap").write_bytes(content)
    assert "newer ballsight" in refused(capfd, "track", tmp_path / "new.mcap")


def leaves(value, path=""):
    if not isinstance(value, dict | tuple):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, item in items for name, leaf in leaves(item, f"{path}/{key}").items()}


def test_the_golden_replay_gives_every_field():
    """After a change that is meant to alter the states, record three seconds of this again:

    ballsight run sim:3 --record tests/golden.mcap --record-frames none
    """
    recording = Recording(TESTS / "golden.mcap")
    unrepeatable = {"origin", "clock_id", "t_publish_ns", "side_port"}
    pairs = list(zip(recording.entries(), replay(recording, recording.settings), strict=True))
    assert {event.kind for entry, _ in pairs for event in entry.state.events} == {"bounce", "lost"}
    for entry, (state, _) in pairs:
        expected, found = (leaves(one.model_dump(exclude=unrepeatable)) for one in (entry.state, state))
        assert found.keys() == expected.keys()
        for name, value in expected.items():
            # Another processor rounds differently, and the filter's finite differences magnify that.
            tolerance = {"abs": 2000} if name.endswith("_ns") else {"rel": 1e-3, "abs": 1e-5}
            close = pytest.approx(value, **tolerance) if type(value) in (int, float) else value
            assert found[name] == close, (state.seq, name)


def test_format_1_still_opens(tmp_path):
    recording = Recording(TESTS / "format-1.mcap")
    entries = list(recording.entries())
    states = [state for state, _ in replay(recording, recording.settings)]
    assert math.dist(states[-1].ball.position, entries[-1].state.ball.position) < 0.05
    assert main(["track", str(recording.path), "--out", str(tmp_path / "lines")]) == 0
    assert len((tmp_path / "lines").read_text().splitlines()) == sum(bool(entry.video) for entry in entries) > 0
