"""The commands, as a user runs them."""

import json
import math
import re
import signal
import socket
import subprocess
import time

import av
import cv2
import pytest

from ballsight.cli.main import main
from ballsight.detect.devices import choose_device
from ballsight.detect.model_file import shipped_model
from ballsight.geometry.frame import LEFT
from ballsight.sim.filming import locate
from ballsight_proto import Subscriber
from helpers import COMMAND, ballsight, free_endpoint, refused, toss, write_video, write_yaml

SETTINGS = """[camera]
calibration = "stereo.yaml"
position = [-0.5, 0.2, 1.4]
yaw_deg = 0
pitch_deg = 0
roll_deg = 0
row_time_us = 15.7

[intercept]
plane_x = 3.0
"""


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("scène"), toss()
    write_video(folder / "video.mp4", [frame.image for frame in iter(source.read, None)])
    write_yaml(folder / "stereo.yaml", source.calibration)
    (folder / "config.toml").write_text(SETTINGS)
    return folder


def test_track_predicts_the_landing_and_a_shorter_video_changes_no_line(scene, tmp_path):
    config = ("--config", scene / "config.toml")
    done = ballsight(
        "track", scene / "video.mp4", *config, "--out", tmp_path / "a.jsonl", "--video", tmp_path / "a.mp4"
    )
    assert done.returncode == 0, done.stderr
    lines = (tmp_path / "a.jsonl").read_text().splitlines()
    t_s, place_m = toss().rally.shots[0].contacts[0]
    state = json.loads(lines[int((t_s - 0.2) * 60)])
    assert math.dist(state["ball"]["landing"]["position"], place_m) < 0.3
    assert (state["origin"], state["t_arrival_ns"], state["t_publish_ns"]) == ("replay", None, None)
    with av.open(str(tmp_path / "a.mp4")) as annotated:
        assert [picture.width for picture in annotated.decode(video=0)] == [672] * len(lines)

    with av.open(str(scene / "video.mp4")) as whole, av.open(str(tmp_path / "cut.mp4"), "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        for _, packet in zip(range(55), whole.demux(), strict=False):
            packet.stream = stream
            cut.mux(packet)
    assert ballsight("track", tmp_path / "cut.mp4", *config).stdout.splitlines() == lines[:55]


@pytest.mark.real_time
def test_run_plays_a_file_to_a_subscriber_and_to_listen_then_exits(scene, tmp_path):
    endpoint = free_endpoint()
    with (tmp_path / "heard.jsonl").open("w") as heard:
        listener = subprocess.Popen([*COMMAND, "listen", "--json", "--endpoint", endpoint], stdout=heard)
    service = subprocess.Popen(
        [*COMMAND, "run", scene / "video.mp4", "--config", scene / "config.toml", "--endpoint", endpoint]
    )
    states = []
    with Subscriber(endpoint) as subscriber:
        while service.poll() is None:
            states += filter(None, [subscriber.receive(0.1)])
            assert not (states and subscriber.may_act(states[-1]))  # a replay is not live
    listener.send_signal(signal.SIGINT)
    assert (service.returncode, listener.wait(10)) == (0, 0)
    lines = [json.loads(line) for line in (tmp_path / "heard.jsonl").read_text().splitlines()]
    assert any(state.ball and state.ball.landing for state in states)
    assert all(state.t_capture_ns <= state.t_arrival_ns < state.t_publish_ns < time.monotonic_ns() for state in states)
    assert {line["run_id"] for line in lines} == {states[0].run_id}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_service_cleanly(number):
    endpoint = free_endpoint()
    service = subprocess.Popen([*COMMAND, "run", "sim", "--endpoint", endpoint], stderr=subprocess.PIPE, text=True)
    try:
        with Subscriber(endpoint) as subscriber:
            assert subscriber.receive(120).origin == "sim"
        service.send_signal(number)
        assert "Traceback" not in service.communicate(timeout=10)[1]
        assert service.returncode == 0
    finally:
        service.kill()


def test_demo_compares_prediction_with_truth():
    done = ballsight("demo")
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"Median miss: (\S+) m", done.stdout)[1]) < 0.3


def test_an_unpaced_bench_spends_its_time_on_searched_frames(scene, tmp_path):
    options = ("--config", scene / "config.toml", "--duration", 3, "--json", tmp_path / "b.json", "--unpaced")
    done = ballsight("bench", scene / "video.mp4", *options)
    assert done.returncode == 0, done.stderr
    frames = json.loads((tmp_path / "b.json").read_text())["frames"]
    assert frames.get("checking", 0) <= 3 * 60 + 1
    assert frames["tracking"] > 0


@pytest.mark.real_time
def test_bench_times_each_stage_and_judges_the_result(scene, tmp_path, capfd):
    options = ("--config", scene / "config.toml", "--duration", 1.5, "--json", tmp_path / "b.json")
    done = ballsight("bench", scene / "video.mp4", *options, "--plot", tmp_path / "b.png", "--budget", "max=9999")
    assert done.returncode == 0, done.stderr
    latency_ms = json.loads((tmp_path / "b.json").read_text())["latency_ms"]["all"]
    assert {"pixels_to_subscriber", "detect", "track", "predict", "publish", "deliver"} <= latency_ms.keys()
    assert all(0 <= quantiles["p50"] <= quantiles["p99"] <= quantiles["max"] for quantiles in latency_ms.values())
    assert latency_ms["pixels_to_subscriber"]["p50"] > latency_ms["detect"]["p50"] > 0
    assert "pixels to subscriber" in done.stdout
    assert (tmp_path / "b.png").read_bytes().startswith(b"\x89PNG")
    late = ballsight("bench", "--compare", tmp_path / "b.json", tmp_path / "b.json", "--budget", "p50=0.001")
    assert (late.returncode, "+0%" in late.stdout, "past the budget of 0.001 ms" in late.stderr) == (1, True, True)
    assert "not a benchmark's results" in refused(capfd, "bench", "--compare", *[scene / "config.toml"] * 2)


def test_evaluate_scores_a_scene_and_plots_it(scene, tmp_path):
    shot = toss().rally.shots[0]
    (t_s, landing), (t_hit_s, hit) = shot.contacts[0], shot.crossing(3.0)
    header = "t_landing,landing_x,landing_y,t_intercept,intercept_y,intercept_z"
    (scene / "shots.csv").write_text(f"{header}\n{t_s},{landing[0]},{landing[1]},{t_hit_s},{hit[1]},{hit[2]}\n")
    assert main(["evaluate", str(scene), "--json", str(tmp_path / "s.json"), "--plot", str(tmp_path / "s.png")]) == 0
    scores = json.loads((tmp_path / "s.json").read_text())["default"]
    assert scores["landing_0.15s_m"]["median"] < 0.3
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_scores_a_clip_with_labels_from_a_spreadsheet(tmp_path, capfd):
    source = toss()
    write_video(tmp_path / "video.mp4", [frame.image[:, :672] for frame in iter(source.read, None)])
    places = {n: locate(source.rig, LEFT, source.rally.shots[0], n / 60) for n in range(20, 70)}
    rows = [f"{n};1;{place.u_px + 30 * (n >= 60)};{place.v_px};".replace(".", ",") for n, place in places.items()]
    (tmp_path / "labels.csv").write_text(
        "\r\n".join(["\ufeffFrame;Visible;X;Y;Diameter", "3;0;;;", *rows, ";;;;"]), "utf-8"
    )
    assert main(["evaluate", str(tmp_path), "--json", str(tmp_path / "s.json")]) == 0
    scores = json.loads((tmp_path / "s.json").read_text())["default"]
    assert scores["recall"] == pytest.approx(37 / 47, abs=0.05)  # the last ten labels are wrong on purpose
    assert scores["false_alarm_rate"] == 0
    capfd.readouterr()
    (tmp_path / "labels.csv").write_text("frame,visible,x,y,diameter\n1,1,ten,3,\n")
    assert "line 2: x is 'ten'" in refused(capfd, "evaluate", tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.mp4", None, "does not exist"),
        ("empty.mp4", b"", "is empty"),
        ("noise.mp4", bytes(range(256)) * 20, "not a video"),
        ("notes.txt", b"Some notes about tennis.\n" * 200, "not a video"),
        ("", None, "holds no images"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_source(tmp_path, capfd, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert cause in refused(capfd, "track", tmp_path / name)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("yaw_deg", "yaw", "unknown setting 'camera.yaw'; did you mean yaw_deg?"),
        ("[intercept]", "[robot]", "unknown setting 'robot'"),
        ("3.0", "nan", "intercept.plane_x = nan is refused: input should be a finite number"),
        ("0.2,", "inf,", "camera.position"),
        ("3.0", "true", "intercept.plane_x = True"),
        ("[camera]\n", "", "put calibration under [camera]"),
        (", 1.4]", "]", "three numbers"),
        ("stereo.yaml", "", "give a file's name"),
        ("stereo.yaml", "~typo/a", "cannot read"),
        ("3.0", "3,0", "line 10"),
        ("3.0", "3.0\nheight = 1.0", "not both"),
        ("position = [-0.5, 0.2, 1.4]", "", "needs its pose"),
        ("stereo.yaml", "lost.yaml", "cannot read the calibration"),
        ("[intercept]", '[detector]\nmodel = "stereo.yaml"\n[intercept]', "not an ONNX model"),
    ],
)
def test_a_bad_setting(scene, capfd, old, new, cause):
    (scene / "bad.toml").write_text(SETTINGS.replace(old, new))
    assert cause in refused(capfd, "track", scene / "video.mp4", "--config", scene / "bad.toml")


def test_a_port_in_use(capfd):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert "in use" in refused(capfd, "run", "sim", "--endpoint", f"tcp://127.0.0.1:{server.getsockname()[1]}")


@pytest.mark.skipif(choose_device("auto", shipped_model())[0] == "cuda", reason="CUDA loads here")
@pytest.mark.parametrize(("command", "device"), [("track", "cuda"), ("bench", "cuda"), ("track", "tensorrt")])
def test_a_gpu_is_never_quietly_the_cpu(scene, capfd, command, device):
    assert "or use --device" in refused(capfd, command, scene / "video.mp4", "--device", device)


def test_an_output_never_overwrites_an_input(scene, tmp_path, capfd):
    (tmp_path / "link.mp4").hardlink_to(scene / "video.mp4")
    for output in (scene / "video.mp4", tmp_path / "link.mp4", scene / "config.toml", scene / "stereo.yaml"):
        before = output.read_bytes()
        assert "overwrite" in refused(
            capfd, "track", scene / "video.mp4", "--config", scene / "config.toml", "--out", output
        )
        assert output.read_bytes() == before


def test_a_run_that_fails_halfway_leaves_the_old_output(tmp_path, capfd):
    (frames := tmp_path / "frames").mkdir()
    cv2.imwrite(str(frames / "1.png"), toss().render(0))
    (frames / "2.png").write_bytes(b"not a picture")
    (out := tmp_path / "out.jsonl").write_text("precious")
    assert "2.png" in refused(capfd, "track", frames, "--out", out, "--video", tmp_path / "out.mp4", "--device", "cpu")
    assert out.read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["frames", "out.jsonl"]
