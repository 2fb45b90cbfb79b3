"""Every command's arguments."""

import argparse
import contextlib
import math
import re
from pathlib import Path
from typing import NoReturn

from ballsight.common.addresses import without_secrets
from ballsight.common.errors import InputError
from ballsight.config.choices import DETECTORS, DEVICES, MINUTES, PICTURES, PREDICTORS, SEARCHES

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5555"
_RECORDINGS = "an SVO or MCAP file, a video, a folder of images, two as LEFT,RIGHT, or sim[:SEED[:SHOTS]]"
_SOURCE = f"zed, zed:SERIAL, a UVC camera (/dev/video0), a stream (rtsp://...), {_RECORDINGS} (default: %(default)s)"
_DEFAULT = "default: %(default)s"
JOBS = {
    "demo": "play a simulated rally through the pipeline and a socket, against its truth",
    "init": "write a commented settings file",
    "calibrate": "find the camera's pose, and write it to the settings",
    "delay": "measure the camera's delay while the base turns to and fro",
    "keys": "make the keys that a service and its clients need off loopback",
    "doctor": "check the installation, the camera and the settings",
    "run": "run the service: publish the newest frame's ball state",
    "camera": "run another camera on this computer, and send what it sees to the service",
    "play": "simulate an opponent who plays against your controller's racket",
    "listen": "subscribe and print",
    "view": "serve a page of what the service sees, or of a recording",
    "report": "score a session's predictions against the bounces that were then seen, as a page",
    "track": "process every frame of a recording, one JSON message a line",
    "replay": "track a recording's stored detections again, and compare with its states",
    "wall": "find a wall practice's impacts, and write a table and a report",
    "trials": "cut recordings into throws, for the cosine and physics predictors",
    "colour": "learn a ball's colour, for the colour detector",
    "bench": "measure the running service's latency, as a subscriber sees it",
    "evaluate": "score the pipeline on labelled clips or scenes",
    "label": "turn recordings into a model-labelled YOLO data set",
    "finetune": "train the detector further on a YOLO data set",
    "train": "train the other detectors from nothing",
    "export": "write a training checkpoint as ONNX",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = " ".join(without_secrets(word.strip("'")) if "://" in word else word for word in message.split())
        raise InputError(f"{message}; see {self.prog} --help")


def _number(text: str) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def _positive(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def _count(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)


def _budget(text: str) -> tuple[str, float]:
    name, _, limit_ms = text.partition("=")
    if name not in ("p50", "p99", "p99.9", "max") or not limit_ms:
        raise argparse.ArgumentTypeError(f"write {text!r} like p99=8, with p50, p99, p99.9 or max")
    return name, _positive(limit_ms)


def _address(text: str) -> tuple[str, int]:
    if not (match := re.fullmatch(r"(?:\[?(.+?)\]?:)?(\d{1,5})", text)) or int(match[2]) > 65535:
        raise argparse.ArgumentTypeError(f"write {text!r} as PORT or HOST:PORT")
    return match[1] or "127.0.0.1", int(match[2])


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ballsight",
        description="Tracks a tennis ball and predicts where it lands.",
        epilog=f"Detectors: {', '.join(DETECTORS)}. Predictors: {', '.join(PREDICTORS)}.",
    )
    chooser = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands = {name: chooser.add_parser(name, help=job, description=job) for name, job in JOBS.items()}

    def add(names: str, *flags: str, **details: object) -> None:
        for name in names.split():
            commands[name].add_argument(*flags, **details)  # type: ignore[arg-type]

    def path(names: str, flag: str, metavar: str, meaning: str | None = None, **details: object) -> None:
        add(names, flag, type=Path, metavar=metavar, help=meaning, **details)

    ways = "the court's lines, clicked points, printed sheets, or a bouncing ball; print writes the sheets"
    add("calibrate", "method", choices=("court", "points", "board", "bounces", "print"), help=ways)
    add("camera", "name", metavar="NAME", help="as in [other_cameras.NAME]")
    add("camera", "--to", required=True, metavar="ENDPOINT", help="the service's address for this camera")
    path("camera", "--config", "FILE", "the service's settings", required=True)
    add("calibrate", "--camera", metavar="NAME", help="calibrate [other_cameras.NAME], and not the main camera")
    add("run camera doctor calibrate delay", "source", nargs="?", default="zed", metavar="SOURCE", help=_SOURCE)
    add("bench", "source", nargs="?", default="sim", metavar="SOURCE", help=_SOURCE)
    add("track wall", "source", metavar="SOURCE", help=_RECORDINGS)
    path("run play doctor calibrate track bench evaluate label wall trials", "--config", "FILE", "settings, in TOML")
    add(
        "run play camera doctor calibrate track demo bench evaluate label wall trials",
        "--device",
        choices=DEVICES,
        default="auto",
    )
    add(
        "run play camera doctor track demo bench evaluate label wall trials",
        "--search",
        choices=SEARCHES,
        help="default: windows",
    )
    add("run play doctor delay listen view", "--endpoint", default=DEFAULT_ENDPOINT, help=_DEFAULT)
    add("run doctor track bench evaluate wall trials", "--detector", choices=DETECTORS, help="default: yolobr")
    add("run doctor track bench evaluate replay", "--predictor", choices=PREDICTORS, help="default: flight")

    path("doctor", "--thorough", "FILE.json", "also run the camera and the detector for a while, and save the findings")
    path("init", "config", "FILE", _DEFAULT, nargs="?", default="robot.toml")
    path("calibrate", "--points", "FILE.csv", "instead of clicking them in a browser")
    add("calibrate", "--base-at", type=_number, nargs=3, metavar=("X", "Y", "YAW_DEG"), help="where the base stands")
    add(
        "calibrate",
        "--board-at",
        type=_number,
        nargs=2,
        metavar=("X", "Y"),
        default=(0, 0),
        help="where the sheets are measured from; default: the origin",
    )
    add("calibrate", "--ignore-imu", action="store_true", help="do not check the tilt, as on a slope")
    path("calibrate", "--picture", "FILE.png", "of the court's fit; default: beside the settings, as NAME-court.png")
    path("calibrate", "--out", "FILE.pdf", _DEFAULT, default="board.pdf")
    add("calibrate", "--duration", type=_positive, default=20.0, metavar="SECONDS", help="of bouncing; " + _DEFAULT)
    add(
        "calibrate view wall colour",
        "--address",
        type=_address,
        default="8080",
        metavar="[HOST:]PORT",
        help="of the page; default: 127.0.0.1:8080",
    )
    path("delay", "--config", "FILE", "the result is written to it", required=True)
    path("keys", "folder", "FOLDER")
    add("keys", "names", nargs="*", default=["controller"], metavar="NAME", help="clients (default: controller)")

    path("run play", "--record", "FILE.mcap", "or a folder, for a new file at each start")
    add("run", "--record-frames", choices=("video", "svo", "none"), help="default: video")
    add("run", "--metrics", type=_address, metavar="[HOST:]PORT", help="serve Prometheus metrics")
    path("camera listen view", "--key", "FILE.secret", "for a service off loopback")
    add("listen", "--json", action="store_true", help="print each message as a line of JSON")
    add("play", "--stepped", action="store_true", help="wait for the controller at every frame")
    add("play", "--shots", type=_count, help="stop after this many; default: never")
    path("demo", "--picture", "FILE.jpg", "of the rally; default: a new file in the folder for temporary files")
    path("view", "recording", "FILE.mcap", "play this, and not the running service", nargs="?")
    path("report", "session", "FILE", "an MCAP recording, or the lines that track wrote")
    path("report", "--out", "FILE.html", required=True)
    add("report", "--videos", type=_count, nargs="*", metavar="SHOT", help="default: ten that have notes or went worst")
    add("replay", "source", metavar="FILE.mcap")
    path("replay", "--config", "FILE", "instead of the recorded settings")
    path("track replay", "--out", "FILE.jsonl", "default: standard output")
    path("track", "--video", "FILE.mp4", "also write an annotated video")
    path("track bench delay", "--poses", "FILE.jsonl", "the base's poses, for a recording")

    add("bench delay", "--duration", type=_positive, default=10.0, metavar="SECONDS", help=_DEFAULT)
    add("bench", "--unpaced", action="store_true", help="play a recording as fast as the service goes")
    path("bench evaluate report", "--json", "FILE", "also write the results")
    path("bench evaluate", "--plot", "FILE.png", "also draw the results")
    add(
        "bench",
        "--budget",
        type=_budget,
        action="append",
        default=[],
        metavar="p99=MS",
        help="exit 1 past it; may be repeated",
    )
    path("bench", "--compare", ("OLD.json", "NEW.json"), "instead of measuring", nargs=2)  # type: ignore[arg-type]
    add("evaluate", "folders", nargs="+", metavar="FOLDER", help="video.* with labels.csv or shots.csv; or sim[:SEED]")
    path("evaluate", "--model", "FILE.onnx", "or default; repeat to compare", action="append", default=[])

    corners = "top left, top right, bottom right, bottom left, each as U V; default: the settings', or clicked"
    add("wall", "--corners", type=_number, nargs=8, metavar="PX", help=corners)
    add("wall", "--size", type=_positive, nargs=2, metavar=("WIDTH", "HEIGHT"), help="between the corners, in metres")
    zone = ("NAME", "LEFT", "BOTTOM", "RIGHT", "TOP")
    add("wall", "--zone", nargs=5, action="append", default=[], metavar=zone, help="a target, in metres")
    path("wall", "--csv", "FILE.csv", "default: NAME-wall.csv, after the source")
    path("wall", "--report", "FILE.html", "default: NAME-wall.html")
    path("trials", "--out", "FILE.json", required=True)
    add("colour", "source", metavar="SOURCE", help="a picture that the ball fills, or any source")
    path("colour", "--config", "FILE", "the colour is added to it", required=True)
    add("colour", "--replace", action="store_true", help="forget the colours that were learnt before")
    add("colour wall", "--frame", type=_count, help="the one to click in; default: the first that is not black")
    add("colour", "--at", type=_number, nargs=2, metavar=("U", "V"), help="instead of clicking the ball in a browser")

    add("train", "methods", nargs="+", choices=MINUTES, metavar="METHOD", help=", ".join(MINUTES))
    path("train", "--data", "FOLDER", "with backgrounds/*/video.mp4 and stills/*/images", required=True)
    path("train", "--out", "FOLDER", required=True)
    add("train", "--minutes", type=_positive, help="for each; default: 12, and 6 for the verifier")
    add("train", "--pictures", type=_count, default=PICTURES, help="drawn to train on, 140 kB each; " + _DEFAULT)
    add("label trials", "sources", nargs="+", metavar="SOURCE", help="recordings, as for track")
    path("label", "--out", "FOLDER", "must be new or empty", required=True)
    path("finetune", "dataset", "FOLDER", "images and labels in the YOLO layout")
    add("finetune", "--steps", type=_count, default=1500, help=_DEFAULT)
    path("finetune", "--start", "FILE.pt", "default: the shipped weights")
    path("export", "checkpoint", "FILE.pt")
    path("finetune export", "--out", "FILE.onnx", required=True)
    add("demo play finetune train", "--seed", type=_count, default=0, help=_DEFAULT)
    return parser
