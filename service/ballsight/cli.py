"""The command line. It imports nothing heavy until a command is chosen."""

import argparse
import contextlib
import importlib
import logging
import math
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from ballsight.errors import InputError

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5555"
_SOURCE = "zed, zed:SERIAL, an SVO file, a UVC camera (/dev/video0), a video, a folder of images, or sim[:SEED]"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)


def _budget(text: str) -> tuple[str, float]:
    name, _, limit_ms = text.partition("=")
    if name not in ("p50", "p99", "p99.9", "max") or not limit_ms:
        raise argparse.ArgumentTypeError(f"write {text!r} like p99=8, with p50, p99, p99.9 or max")
    return name, _seconds(limit_ms)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ballsight", description="Tracks a tennis ball and predicts where it lands.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    run, listen, track, demo, bench, evaluate, label, finetune, export, keys, delay = (
        commands.add_parser(name, help=job, description=job)
        for name, job in (
            ("run", "run the service: publish the newest frame's ball state"),
            ("listen", "subscribe and print"),
            ("track", "process every frame of a recording, one JSON message a line"),
            ("demo", "play a simulated rally through the pipeline and a socket, against its truth"),
            ("bench", "measure the running service's latency, as a subscriber sees it"),
            ("evaluate", "score the pipeline on labelled clips or scenes"),
            ("label", "turn recordings into a model-labelled YOLO data set"),
            ("finetune", "train the detector further on a YOLO data set"),
            ("export", "write a training checkpoint as ONNX"),
            ("keys", "make the keys that a service and its clients need off loopback"),
            ("delay", "measure the camera's delay while the base turns to and fro"),
        )
    )
    for command in (run, delay):
        command.add_argument("source", nargs="?", default="zed", metavar="SOURCE", help=f"{_SOURCE} (default: zed)")
    track.add_argument("source", metavar="SOURCE", help="an SVO file, a video, a folder of images, or sim[:SEED]")
    bench.add_argument("source", nargs="?", default="sim", metavar="SOURCE", help=f"{_SOURCE} (default: sim)")
    for command in (run, track, bench, evaluate, label):
        command.add_argument("--config", type=Path, metavar="FILE", help="settings, in TOML")
    for command in (run, track, demo, bench, evaluate, label):
        command.add_argument("--device", choices=("auto", "cuda", "tensorrt", "cpu"), default="auto")
        command.add_argument("--search", choices=("full", "windows"), help="default: full on a GPU, windows on a CPU")
    delay.add_argument("--config", type=Path, required=True, metavar="FILE", help="the result is written to it")
    for command in (run, listen, delay):
        command.add_argument("--endpoint", default=DEFAULT_ENDPOINT, help="default: %(default)s")
    listen.add_argument("--json", action="store_true", help="print each message as a line of JSON")
    track.add_argument("--out", type=Path, metavar="FILE.jsonl", help="default: standard output")
    for command in (track, delay):
        command.add_argument("--poses", type=Path, metavar="FILE.jsonl", help="the base's poses, for a recording")
    listen.add_argument("--key", type=Path, metavar="FILE.secret", help="for a service off loopback")
    keys.add_argument("folder", type=Path, metavar="FOLDER")
    keys.add_argument("names", nargs="*", default=["controller"], metavar="NAME", help="clients (default: controller)")
    track.add_argument("--video", type=Path, metavar="FILE.mp4", help="also write an annotated video")
    for command in (bench, delay):
        command.add_argument("--duration", type=_seconds, default=10.0, metavar="SECONDS", help="default: %(default)s")
    bench.add_argument("--unpaced", action="store_true", help="play a recording as fast as the service goes")
    bench.add_argument("--plot", type=Path, metavar="FILE.png", help="also draw the results")
    bench.add_argument(
        "--budget", type=_budget, action="append", default=[], metavar="p99=MS", help="exit 1 past it; may be repeated"
    )
    bench.add_argument("--compare", type=Path, nargs=2, metavar=("OLD.json", "NEW.json"), help="instead of measuring")
    for command in (bench, evaluate):
        command.add_argument("--json", type=Path, metavar="FILE", help="also write the results")
    evaluate.add_argument(
        "folders", nargs="+", metavar="FOLDER", help="video.* with labels.csv or shots.csv; or sim[:SEED]"
    )
    evaluate.add_argument(
        "--model", type=Path, action="append", default=[], metavar="FILE.onnx", help="or default; repeat to compare"
    )
    evaluate.add_argument("--plot", type=Path, metavar="FILE.png", help="for scenes, error against time to go")
    label.add_argument("sources", nargs="+", metavar="SOURCE", help="recordings, as for track")
    label.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="must be new or empty")
    finetune.add_argument("dataset", type=Path, metavar="FOLDER", help="images and labels in the YOLO layout")
    finetune.add_argument("--steps", type=_count, default=1500, help="default: %(default)s")
    finetune.add_argument("--start", type=Path, metavar="FILE.pt", help="default: the shipped weights")
    export.add_argument("checkpoint", type=Path, metavar="FILE.pt")
    for command in (finetune, export):
        command.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    for command in (demo, finetune):
        command.add_argument("--seed", type=_count, default=0, help="default: %(default)s")
    return parser


def _interrupt(*_: object) -> NoReturn:
    raise KeyboardInterrupt


def set_up_process() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # threads only slow an 18x18 matrix
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    logging.basicConfig(format="ballsight: %(message)s")
    logging.getLogger("ballsight").setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _interrupt)


def main(arguments: list[str] | None = None) -> int:
    set_up_process()
    command = None
    try:
        options = _parser().parse_args(arguments)
        command = options.command
        return int(importlib.import_module(f"ballsight.commands.{command}").main(options) or 0)
    except InputError as error:
        print("ballsight:", " ".join(str(error).splitlines()), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        if command in ("run", "listen", "demo"):
            return 0
        outcome = "run it again to resume" if command == "finetune" else "no output file was changed"
        print(f"ballsight: stopped before the end; {outcome}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if command != "track" or not options.video:
            return 0
        print(f"ballsight: the output was closed early, so {options.video} was not written", file=sys.stderr)
        return 1
    except OSError as error:
        print("ballsight:", error, file=sys.stderr)
        return 1
