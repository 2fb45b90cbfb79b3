"""init, calibrate and doctor."""

import math
import random
import re
import socket
import sys
import types

import cv2
import numpy as np
import pytest

import zed_double as sl
from ballsight.camera.optics_files import load_calibration
from ballsight.cli.main import main
from ballsight.common.errors import InputError
from ballsight.config.settings import CameraSettings
from ballsight.config.settings_file import load_settings, parse_settings
from ballsight.geometry.rig import angles_deg, court_from_camera
from ballsight.sim.filming import SimSource
from ballsight.tools import doctor
from ballsight.tools.calibrate.props import bouncing, clicked, with_sheets
from helpers import SIM_POSE, ballsight, free_endpoint, rectified_sim, refused, write_video, write_yaml

POSE = CameraSettings(position=(-0.4, 0.3, 1.5), yaw_deg=-3, pitch_deg=-6, roll_deg=1)


@pytest.fixture(scope="module")
def court(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("cöurt"), SimSource(bouncing(0), POSE)
    (folder / "frames").mkdir()
    cv2.imwrite(
        str(folder / "frames/0.png"), with_sheets(source.render(0), source.rig, np.random.default_rng(0), 0.002)
    )
    write_yaml(folder / "SN42.yaml", source.calibration)
    return folder, source


@pytest.fixture
def config(court, tmp_path):
    path = tmp_path / "robot.toml"
    assert main(["init", str(path)]) == 0
    text = path.read_text().replace("[camera]\n", f'[camera]\ncalibration = "{court[0]}/SN42.yaml"  # mine\n', 1)
    path.write_text(text, newline="\r\n")
    return path


def calibrate(method, source, config, *more):
    assert main(list(map(str, ["calibrate", method, source, "--config", config, *more]))) == 0
    camera = load_settings(config).camera
    angles = [getattr(camera, name) - getattr(POSE, name) for name in ("yaw_deg", "pitch_deg", "roll_deg")]
    return math.dist(camera.position, POSE.position), math.hypot(*angles)


def point_rows(rig):
    return [[p.name, ("left", "right")[p.eye], *map(str, p.pixel)] for p in clicked(rig, np.random.default_rng(1), 0.5)]


def write_points(path, rows):
    path.write_text("\n".join(",".join(row) for row in [["point", "eye", "u", "v"], *rows]))
    return path


def test_every_key_of_the_template_is_valid_and_init_replaces_nothing(tmp_path, capfd):
    path = tmp_path / "robot.toml"
    assert main(["init", str(path)]) == 0
    assert load_settings(path).camera.position is None
    assert parse_settings(re.sub(r"(?m)^# (\w+ = |\[[\w.]+\]$)", r"\1", path.read_text()), path).base
    capfd.readouterr()
    assert "File exists" in refused(capfd, "init", path)


def test_angles_survive_a_round_trip():
    assert angles_deg(court_from_camera(130, -20, 7)) == pytest.approx((130, -20, 7))


def test_points_give_the_pose_and_the_comments_stay(court, config, tmp_path, capfd):
    before, rows = config.read_bytes(), point_rows(court[1].rig)
    off_m, off_deg = calibrate("points", court[0] / "frames", config, "--points", write_points(tmp_path / "p", rows))
    assert (off_m < 0.02, off_deg < 0.1) == (True, True)
    assert re.search(r"good to \d\.\d cm", capfd.readouterr().out)
    clean = config.read_bytes()
    assert set(before.split(b"\r\n")) <= set(clean.split(b"\r\n"))
    assert (load_settings(config).camera.serial, load_settings(config).camera.images) == (42, "raw")

    cells = [[f" {cell.upper().replace('-', ' ').replace('.', ',')} " for cell in row] for row in rows]
    lines = ["\ufeffMy points", "Point; Eye; U; V", *(";".join(row) for row in cells), ";;;"]
    (tmp_path / "pünkte.csv").write_text("\r\n".join(lines), "utf-8")
    calibrate("points", court[0] / "frames", config, "--points", tmp_path / "pünkte.csv")
    assert config.read_bytes() == clean


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[:6], "too few"),
        (lambda rows: [[*rows[0][:2], "300", "600"], *rows[1:]], "without near-service-left on line 2"),
        (lambda rows: [*rows, rows[0]], "already given"),
        (lambda rows: [["the T", "", "1", "2"]], "line 2: give x and y"),
        (lambda rows: [[*rows[0][:2], "1500", "5"]], "outside"),
        (lambda rows: [row for row in rows if row[0].startswith("far-")], "standard deviation is"),
        (
            lambda rows: [
                [re.sub("left|right", lambda m: {"l": "right", "r": "left"}[m[0][0]], r[0]), *r[1:]] for r in rows
            ],
            "fit",
        ),
    ],
)
def test_a_poor_fit_is_refused_and_changes_nothing(court, config, tmp_path, capfd, change, cause):
    before, points = config.read_bytes(), write_points(tmp_path / "p", change(point_rows(court[1].rig)))
    capfd.readouterr()
    assert cause in refused(capfd, "calibrate", "points", court[0] / "frames", "--config", config, "--points", points)
    assert config.read_bytes() == before


def test_a_mount_is_relative_to_where_the_base_stands(court, config, tmp_path):
    config.write_text(config.read_text() + "\n[base]\n")
    points = write_points(tmp_path / "p", point_rows(court[1].rig))
    calibrate("points", court[0] / "frames", config, "--points", points, "--base-at", -0.4, 0.1, 90)
    camera = load_settings(config).camera
    assert (camera.position, camera.yaw_deg) == (pytest.approx((0.2, 0, 1.5), abs=0.02), pytest.approx(-93, abs=0.1))


def test_printed_sheets_give_the_pose(court, config, tmp_path):
    assert main(["calibrate", "print", str(tmp_path / "board.pdf")]) == 2
    assert main(["calibrate", "print", "--out", str(tmp_path / "board.pdf")]) == 0
    assert b"/Count 6" in (tmp_path / "board.pdf").read_bytes()
    off_m, off_deg = calibrate("board", court[0] / "frames", config)
    assert (off_m < 0.03, off_deg < 0.4) == (True, True)


def test_bounces_give_height_and_tilt(court, config, tmp_path):
    source = court[1]
    video = write_video(
        tmp_path / "v.mp4", [source.render(index) for index in range(0, source.rally_frames, 2)], fps=30
    )
    rough = "[camera]\nposition = [-0.4, 0.3, 1.3]\nyaw_deg = -3\nrow_time_us = 15.7\n"
    config.write_text(config.read_text().replace("[camera]\n", rough, 1))
    off_m, off_deg = calibrate("bounces", video, config)
    assert (off_m < 0.04, off_deg < 0.5) == (True, True)


def test_the_imu_checks_the_tilt_and_the_pose_belongs_to_its_camera(monkeypatch, tmp_path, capfd):
    bench, config = sl.plug_in(monkeypatch, sl.Bench(rectified_sim())), tmp_path / "robot.toml"
    config.touch()
    arguments = ["calibrate", "points", "--config", str(config), "--points"]
    assert main([*arguments, str(write_points(tmp_path / "p", point_rows(bench.sim.rig)))]) == 0
    assert "The IMU agrees" in capfd.readouterr().out
    monkeypatch.setattr(sl.IMUData, "get_linear_acceleration", lambda _: [0, -9.7, 1.0])
    assert "from the IMU's" in refused(capfd, *arguments, tmp_path / "p")
    assert main([*arguments, str(tmp_path / "p"), "--ignore-imu"]) == 0
    capfd.readouterr()
    bench.serial = 5
    (tmp_path / "a.svo2").write_bytes(b"svo")
    assert "that of camera 27001" in refused(capfd, "track", tmp_path / "a.svo2", "--config", config)
    bench.serial, text = 27001, config.read_text()
    config.write_text(text.replace("rectified", "raw"))
    assert "for raw images" in refused(capfd, "track", tmp_path / "a.svo2", "--config", config)
    config.write_text(text + "[base]\n")
    assert "relative to the court" in refused(capfd, "track", "sim", "--config", config)


def findings(capfd, *arguments):
    code = main(["doctor", "--endpoint", free_endpoint(), *map(str, arguments)])
    lines = [line.split(None, 2) for line in capfd.readouterr().out.splitlines()]
    return code, {subject: text for verdict, subject, text in lines if verdict == "FAIL"}


def test_doctor_finds_what_is_broken_and_says_how_to_put_it_right(monkeypatch, tmp_path, capfd):
    sl.plug_in(monkeypatch, sl.Bench(rectified_sim()))
    monkeypatch.setattr(doctor, "USB_DEVICES", tmp_path)
    for device, speed, kind in (("1-1", 12, "03"), ("2-1", 5000, "0e")):
        (tmp_path / device / "1.0").mkdir(parents=True)
        for name, content in (("idVendor", "2b03"), ("speed", speed), ("1.0/bInterfaceClass", kind)):
            (tmp_path / device / name).write_text(f"{content}\n")
    (config := tmp_path / "robot.toml").write_text(SIM_POSE)
    assert findings(capfd, "--config", config, "--device", "cpu") == (0, {})

    config.write_text("[camera]\nexposure_us = 9000\n")
    (tmp_path / "2-1/speed").write_text("480")
    monkeypatch.setattr(doctor, "installed", lambda: {"onnxruntime", "onnxruntime-gpu"})
    monkeypatch.setattr("onnxruntime.get_available_providers", list)
    with socket.create_server(("127.0.0.1", 0)) as server:
        code, failed = findings(capfd, "--config", config, "--endpoint", f"tcp://127.0.0.1:{server.getsockname()[1]}")
    remedies = {"packages": "pip uninstall", "device": "[gpu]", "usb": "USB 3", "ports": "stop the program"}
    remedies |= {"pipeline": "ballsight calibrate", "exposure": "18 cm"}
    assert (code, failed.keys()) == (1, remedies.keys())
    assert all(remedy in failed[subject] for subject, remedy in remedies.items())


def test_doctor_knows_the_wrong_pyzed_and_a_missing_calibration(monkeypatch, court, tmp_path, capfd):
    monkeypatch.setitem(sys.modules, "pyzed", types.ModuleType("pyzed"))
    assert "pip uninstall pyzed" in findings(capfd)[1]["pyzed"]
    assert "SN*.conf" in findings(capfd, court[0] / "frames")[1]["calibration"]


def test_settings_as_people_save_them(tmp_path):
    (path := tmp_path / "réglages.toml").write_text(
        '\ufeff [ camera ] \r\n  resolution = " hd720" \r\n[court]\r\nsurface="Clay"', "utf-8"
    )
    assert (load_settings(path).camera.resolution, load_settings(path).court.surface) == ("HD720", "clay")
    path.write_text("[court]\n\n[camera]\nFPS = 60\n")
    with pytest.raises(InputError, match=r"line 4: .*did you mean fps"):
        load_settings(path)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    (tmp_path / "0.pgm").write_bytes(b"P5 30000 30000 255 ")
    assert "limit of 8192" in ballsight("track", tmp_path).stderr


CONF = "".join(f"[{side}_CAM_HD]\nfx=530\nfy=530\ncx=640\ncy=360\nk1=-0.04\n" for side in ("LEFT", "RIGHT"))
CONF += "[STEREO]\nBaseline=120\nTY=0.1\nCV_HD=0.001\nRX_HD=0\nRZ_HD=0\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["conf", "yaml"])
def test_fuzzed_calibrations_give_only_clear_errors(court, tmp_path, kind):
    rng, text, refusals = random.Random(0), CONF if kind == "conf" else (court[0] / "SN42.yaml").read_text(), 0
    scraps = [*"[]{}:=-,.\n\t\0#%!\"'e ", "nan", "1e308", ".inf", "é", "data", "!!opencv-matrix", "[" * 50, ""]
    for _ in range(2500):
        mutant = text
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(mutant))
            mutant = mutant[:at] + rng.choice(scraps) + mutant[at + rng.choice((0, 1, 1, 8, 60)) :]
        (tmp_path / "c").write_text(mutant, "utf-8")
        try:
            calibration = load_calibration([tmp_path / "c"], 2560, 720)
            assert np.isfinite([*np.ravel(calibration.lenses), *calibration.right_from_left.ravel()]).all()
        except InputError:
            refusals += 1
    assert 1000 < refusals < 2500
    for nesting in ("[" * 400_000, "[" * 4900, "a: " * 4900, "- " * 4900, "-" * 400_000):
        (tmp_path / "c").write_text("%YAML:1.0\nR: " + nesting + "1")
        with pytest.raises(InputError):
            load_calibration([tmp_path / "c"], 2560, 720)


@pytest.mark.parametrize(
    "section",
    [
        "[one_camera]\nfocal_px = 900\n[base]",
        '[predictor]\nname = "cosine"',
        '[detector]\nname = "two-stage"',
        "[wall]\ncorners_px = [[5000, 0], [5100, 0], [5100, 90], [5000, 90]]\nsize_m = [5, 3]",
    ],
)
def test_doctor_refuses_what_run_refuses(tmp_path, capfd, section):
    (config := tmp_path / "robot.toml").write_text(f'[camera]\nresolution = "VGA"\n{section}\n')
    arguments = ("sim", "--config", config, "--device", "cpu")
    text = findings(capfd, *arguments)[1]["pipeline"]
    done = ballsight("run", *arguments, "--endpoint", free_endpoint())
    assert (done.returncode, done.stderr) == (2, f"ballsight: {text}\n")
