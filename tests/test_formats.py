"""Calibrations, videos and text as other tools write them, and a disk that is full."""

import json
import math
import random
import resource
import time
import tracemalloc
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import av.filter
import cv2
import numpy as np
import pytest
import yaml

from ballsight import Tracker
from ballsight.app.opening import open_source
from ballsight.app.options import Options
from ballsight.app.playback import Playback
from ballsight.camera.optics_files import load_calibration
from ballsight.camera.pose_file import PoseFile
from ballsight.cli.main import main
from ballsight.common.errors import InputError
from ballsight.common.files import read_text, replacing
from ballsight.config.settings import CameraSettings, Settings
from ballsight.config.settings_file import load_settings
from ballsight.sim.filming import SimSource, sim_calibration
from ballsight.tools.evaluate.clips import read_labels, read_tracknet_labels
from ballsight.tools.label.descriptions import read_layout
from helpers import SIM_POSE, ballsight, toss, write_video, write_yaml

RIG = sim_calibration("VGA")
RIG = replace(RIG, lenses=tuple(lens * (np.arange(len(lens)) < 8) for lens in RIG.lenses))  # Kalibr has no k3
SIZE_PX = RIG.width_px, RIG.height_px
MATRICES = [np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]) for fx, fy, cx, cy, *_ in RIG.lenses]
TERMS = [lens[4:9] for lens in RIG.lenses]
ARRAYS = dict(zip(("K1", "K2", "D1", "D2"), MATRICES + TERMS, strict=True))
ARRAYS |= {"R": RIG.right_from_left, "T": RIG.translation_m}


def saved(folder, name, content):
    (folder / name).write_text(content)
    return folder / name


def rows(**changes):
    return {name: np.asarray(value).tolist() for name, value in (ARRAYS | changes).items()}


def as_opencv_pair(folder):
    for name, keys in (("intrinsics.yml", ("K1", "D1", "K2", "D2")), ("extrinsics.xml", ("R", "T"))):
        storage = cv2.FileStorage(str(folder / name), cv2.FILE_STORAGE_WRITE)
        for key in keys:
            storage.write(key, ARRAYS[key])
        storage.release()
    return [folder / "intrinsics.yml", folder / "extrinsics.xml"]


def rectification():
    lenses = MATRICES[0], TERMS[0], MATRICES[1], TERMS[1]
    return cv2.stereoRectify(*lenses, SIZE_PX, RIG.right_from_left, RIG.translation_m[:, None], alpha=0)


def as_ros(folder):
    found, paths = rectification(), []
    for eye, name in enumerate(("left.yaml", "right.yaml")):
        names = "camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix"
        values = MATRICES[eye], TERMS[eye], found[eye], found[2 + eye]
        keys = {key: {"data": value.ravel().tolist()} for key, value in zip(names, values, strict=True)}
        keys |= {"image_width": SIZE_PX[0], "image_height": SIZE_PX[1], "distortion_model": "plumb_bob"}
        paths.append(saved(folder, name, yaml.dump(keys, default_flow_style=None)))
    return paths


def as_kalibr(folder, model="radtan"):
    cameras = {
        f"cam{eye}": {"intrinsics": lens[:4].tolist(), "distortion_coeffs": lens[4:8].tolist()}
        | {"distortion_model": model, "camera_model": "pinhole", "resolution": list(SIZE_PX)}
        for eye, lens in enumerate(RIG.lenses)
    }
    cameras["cam1"]["T_cn_cnm1"] = [*np.c_[RIG.right_from_left, RIG.translation_m].tolist(), [0, 0, 0, 1]]
    return [saved(folder, "camchain.yaml", yaml.dump(cameras, default_flow_style=None))]


def as_archive(folder):
    np.savez(folder / "rig.npz", **ARRAYS, map_x=np.zeros(SIZE_PX))
    return [folder / "rig.npz"]


FORMATS = {
    "opencv": lambda folder: [write_yaml(folder / "stereo.yaml", RIG, 1000)],
    "opencv pair": as_opencv_pair,
    "ros": as_ros,
    "kalibr": as_kalibr,
    "npz": as_archive,
    "json": lambda folder: [saved(folder, "rig.json", json.dumps(rows()))],
    "yaml": lambda folder: [saved(folder, "rig.yaml", yaml.dump(rows()))],
}


def load(paths):
    return load_calibration(paths, 2 * SIZE_PX[0], SIZE_PX[1])


@pytest.fixture(scope="module")
def film():
    source = SimSource(toss().rally, calibration=RIG)
    return [source.read().image.copy() for _ in range(55)], source.rally.shots[0].contacts[0][1]


def landing_m(folder, images, calibration, camera=""):
    with Tracker(saved(folder, "robot.toml", SIM_POSE + camera), calibration=calibration, device="cpu") as tracker:
        return [tracker.step(image, index * 10**9 // 60) for index, image in enumerate(images)][
            -1
        ].ball.landing.position


def test_one_rig_gives_one_landing_in_every_format(tmp_path, film):
    landings_m = {name: landing_m(tmp_path, film[0], save(tmp_path)) for name, save in FORMATS.items()}
    assert math.dist(landings_m["opencv"], film[1]) < 0.2
    assert landings_m == {name: pytest.approx(landings_m["opencv"], abs=1e-3) for name in FORMATS}


@pytest.mark.parametrize("kind", ["opencv", "ros"])
def test_a_rectified_export_goes_with_the_raw_calibration(tmp_path, film, kind):
    found = rectification()
    maps = [
        cv2.initUndistortRectifyMap(MATRICES[eye], TERMS[eye], found[eye], found[2 + eye], SIZE_PX, cv2.CV_32F)
        for eye in (0, 1)
    ]
    images = [
        np.hstack([cv2.remap(eye, *how, cv2.INTER_CUBIC) for eye, how in zip(np.hsplit(image, 2), maps, strict=True)])
        for image in film[0]
    ]
    assert math.dist(landing_m(tmp_path, images, FORMATS[kind](tmp_path), 'images = "rectified"'), film[1]) < 0.25


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(rows(K1=MATRICES[0].T)), "transposed"),
        (json.dumps(rows(D1=[0.1, 0.01, 0.002, 0.001])), "fisheye"),
        (json.dumps(rows(T=[-4.8, 0, 0])), "squares of the board"),
        (json.dumps(rows())[:200], "cut short"),
        ("%YAML:1.0\nCamera1.fx: 458.6\nCamera1.fy: 457.3\n", "ORB-SLAM"),
        ("[" * 200_000, "past the limit"),
        ('{"a":' * 2000 + "1" + "}" * 2000, "neither"),
        ("a: &a [1, 1]\nb: &b [*a, *a, *a]\nc: [*b, *b, *b]\n", "neither"),
    ],
    ids=lambda value: value[:14],
)
def test_a_calibration_that_cannot_serve_gets_its_true_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load([saved(tmp_path, "rig.txt", text)])


def test_both_eyes_may_share_one_list_in_yaml(tmp_path):
    keys = rows()
    left, right = load([saved(tmp_path, "rig.yaml", yaml.dump(keys | {"K2": keys["K1"], "D2": keys["D1"]}))]).lenses
    assert left == pytest.approx(RIG.lenses[0]) == right


def test_a_fisheye_one_eye_and_a_pickle_are_refused(tmp_path):
    np.savez(tmp_path / "objects.npz", K1=np.array([{}]))
    for paths, cause in (
        (as_kalibr(tmp_path, "equidistant"), "fisheye"),
        (as_ros(tmp_path)[:1], "file of its own"),
        ([tmp_path / "objects.npz"], "holds objects"),
    ):
        with pytest.raises(InputError, match=cause):
            load(paths)


def _classes(folder):
    saved(folder, "data.yaml", "names:\n  0: ball boy\n  1: ball\nkpt_shape: [1, 2]\n")
    return [folder / "data.yaml"], lambda _: read_layout(folder)


def _tracknet(folder):
    text = "file name,visibility,x-coordinate,y-coordinate,status\n0.jpg,1,5,6,0\n1.jpg,0,,,\n"
    return [saved(folder, "Label.csv", text)], lambda paths: read_tracknet_labels(paths[0], _images(folder))


def _images(folder):
    return [folder / "0.jpg", folder / "1.jpg"]


def _poses(folder):
    line = '{"t_ns": 1, "position": [0, 0, 0], "quaternion_xyzw": [0, 0, 0, 1]}\n'
    return [saved(folder, "poses.jsonl", 2 * line)], lambda paths: list(PoseFile(paths[0]))


READERS = {name: lambda folder, save=save: (save(folder), load) for name, save in FORMATS.items()}
READERS |= {"classes": _classes, "tracknet": _tracknet, "poses": _poses}


@pytest.mark.parametrize("kind", READERS)
def test_a_damaged_file_is_read_or_gets_a_clear_error(tmp_path, kind):
    (paths, read), rng, refusals = READERS[kind](tmp_path), random.Random(kind), 0
    read(paths)
    for _ in range(300):
        whole = (path := rng.choice(paths)).read_bytes()
        at = rng.randrange(min(len(whole), 3000))
        insert = rng.choice([b"", b"nan", b"1e999", b"9" * 30, b"[", b"]", b": ", b"\n", b"-", b'"', rng.randbytes(2)])
        path.write_bytes(whole[:at] + insert + whole[at + rng.choice([0, 1, 8, len(whole)]) :])
        try:
            read(paths)
        except InputError as error:
            refusals += path.name in str(error)
        path.write_bytes(whole)
    assert refusals > 30


LABELS = "frame,visible,x,y,diameter,note\n"
OUTSIZED = {
    "deep settings": (load_settings, "a = " + "[" * 2000),
    "long number": (load_settings, "a = " + "9" * 5000),
    "long header": (read_labels, "x" * 200_000),
    "long row": (read_labels, LABELS + "x" * 200_000),
    "blank lines": (lambda path: load([path]), "\n" * 900_000),
    "large character": (lambda path: read_layout(path.parent), r'names: "\UFFFFFFFF"'),
}


@pytest.mark.parametrize("kind", OUTSIZED)
def test_outsized_input_is_refused_quickly(tmp_path, kind):
    (read, text), start_s = OUTSIZED[kind], time.process_time()
    with pytest.raises(InputError, match=r"given\.yaml"):
        read(saved(tmp_path, "given.yaml", text))
    assert time.process_time() - start_s < 5


def test_a_quoted_cell_may_span_lines_but_must_close(tmp_path):
    text = LABELS + '0,1,5,6,4,"in the\nshade"\n1,1,7,8,4,\n'
    assert [label.pixel for label in read_labels(saved(tmp_path, "labels.csv", text))] == [(5, 6), (7, 8)]
    with pytest.raises(InputError, match="line 5: a quote"):
        read_labels(saved(tmp_path, "labels.csv", text + '2,0,,,,"gone\n3,0,,,,\n'))
    with pytest.raises(InputError, match="line 5: a quote"):
        read_labels(saved(tmp_path, "labels.csv", text + '2,0,,,,"gone\n3,0,,,,\n4,0,,,,"back"\n'))


def test_text_may_follow_a_closing_quote(tmp_path):
    text = LABELS + '0,1,"5" ,6,4,"out" by a hair\n'
    assert [label.pixel for label in read_labels(saved(tmp_path, "labels.csv", text))] == [(5, 6)]


@pytest.mark.parametrize("word", ["\N{MINUS SIGN}2.5", "25°C", "é", "相机"])
def test_utf_8_among_numbers_is_not_taken_for_windows_1252(tmp_path, word):
    text = f"point,u,v,x,y\n{word},100.5,400.25,3.5,-1.25\n" + "a,1.5,2.25,-3.5,4.0\n" * 3
    (tmp_path / "points.csv").write_bytes(text.encode())
    assert read_text(tmp_path / "points.csv", "table") == text


def test_labels_of_other_tools(tmp_path):
    paths, read = _tracknet(tmp_path)
    assert [label.pixel for label in read(paths)] == [(5, 6), None]
    saved(tmp_path, "obj.names", "player\r\nnet\r\ntennis ball\r\n")
    assert read_layout(tmp_path) == (2, False)
    assert _classes(tmp_path)[1](None) == (1, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_settings_as_windows_saves_them(tmp_path, encoding):
    text = '[camera]\r\nposition = [0, 0, 1]\r\npitch_deg = -3  # 3° down\r\ncalibration = "é.conf"\r\n'
    (tmp_path / "robot.toml").write_bytes(text.encode(encoding))
    camera = load_settings(tmp_path / "robot.toml").camera
    assert (camera.pitch_deg, camera.calibration) == (-3, (tmp_path / "é.conf",))


def frames_of(name, **camera):
    return list(open_source(str(name), Settings(camera=CameraSettings(**camera)))[0].frames())


def test_two_files_or_folders_are_one_stereo_source(tmp_path, film):
    camera = {"calibration": FORMATS["npz"](tmp_path), "position": (0, 0, 1)}
    for eye, name in enumerate(("left", "right")):
        images = [np.hsplit(image, 2)[eye] for image in film[0][:3]]
        write_video(tmp_path / f"{name}.mp4", images)
        (tmp_path / name).mkdir()
        for index, image in enumerate(images):
            cv2.imwrite(str(tmp_path / name / f"{index}.png"), image)
    folders = f"{tmp_path}/left,{tmp_path}/right"
    assert np.array_equal([frame.image for frame in frames_of(folders, fps=60, **camera)], film[0][:3])
    assert frames_of(f"{tmp_path}/left.mp4,{tmp_path}/right.mp4", **camera)[2].t_capture_ns == pytest.approx(2e9 / 60)
    with pytest.raises(InputError, match=r"camera\.fps"):
        Playback(folders, Settings(camera=CameraSettings(**camera)), Options())
    (tmp_path / "right" / "2.png").unlink()
    with pytest.raises(InputError, match="has 3 frames"):
        frames_of(folders, fps=60, **camera)


def encode(path, image, x264_parameters, pixel_format="yuv420p", order="prog"):
    graph = av.filter.Graph()
    source = graph.add_buffer(width=64, height=64, format=pixel_format, time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("setfield", order), graph.add("buffersink"))

    def flagged(index):
        (picture := av.VideoFrame.from_ndarray(image, "bgr24").reformat(format=pixel_format)).pts = index
        graph.vpush(picture)
        return graph.vpull()

    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "1", "x264-params": x264_parameters})
        stream.codec_context.height, stream.codec_context.width = image.shape[:2]
        stream.codec_context.pix_fmt = pixel_format
        for picture in (*map(flagged, range(3)), None):
            container.mux(stream.encode(picture))
    return path


@pytest.mark.parametrize(("order", "level"), [("tff", 200), ("bff", 50)])
def test_an_interlaced_frame_shows_the_field_that_its_stamp_is_of(tmp_path, order, level):
    image = np.full((64, 64, 3), 50, np.uint8)
    image[::2] = 200
    assert frames_of(encode(tmp_path / "tv.mkv", image, f"{order}=1", order=order))[1].image == pytest.approx(
        level, abs=5
    )


def test_paper_white_in_pq_video_is_nearly_white(tmp_path):
    video = encode(
        tmp_path / "hdr.mkv", np.full((64, 64, 3), 148, np.uint8), "transfer=smpte2084", "yuv420p10le"
    )  # 203 nits
    assert frames_of(video)[0].image == pytest.approx(248, abs=6)


@pytest.mark.parametrize(
    "command", [("init", "robot.toml"), ("keys", "robot"), ("calibrate", "print", "--out", "board.pdf")]
)
def test_a_full_disk_is_named_and_leaves_nothing_in_the_way(tmp_path, command):
    result = ballsight(*command, cwd=tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)))
    assert (
        "Traceback" in result.stderr,
        command[-1] in result.stderr,
        [*filter(Path.is_file, tmp_path.rglob("*"))],
    ) == (False, True, [])
    assert main([*command[:-1], str(tmp_path / command[-1])]) == 0


def test_a_killed_writers_file_is_removed_and_a_running_ones_is_not(tmp_path, monkeypatch):
    saved(tmp_path, ".ballsight-1-0.jsonl", "half")
    with replacing(tmp_path / "slow.txt") as partial:
        partial.write_text("whole")
        monkeypatch.setattr(time, "time", lambda: 2**33)
        with replacing(tmp_path / "quick.txt"):
            pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["quick.txt", "slow.txt"]


def test_poses_take_little_more_memory_than_their_file(tmp_path):
    path = saved(tmp_path, "many.jsonl", _poses(tmp_path)[0][0].read_text() * 15_000)
    tracemalloc.start()
    poses, (held, _) = PoseFile(path), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(poses), held < 2 * path.stat().st_size) == (30_000, True)


@pytest.mark.parametrize("name", ["ball boy", "Ballgirl", "tennis_ball_machine"])
def test_what_is_only_named_after_the_ball_is_not_taken_for_it(tmp_path, name):
    saved(tmp_path, "classes.txt", f"player\npelota\n{name}\n")
    with pytest.raises(InputError, match="last word is 'ball'"):
        read_layout(tmp_path)
    saved(tmp_path, "classes.txt", f"player\nball_yellow\n{name}\n")
    assert read_layout(tmp_path).ball_class == 1
