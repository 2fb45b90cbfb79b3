"""Scores real clips under 15 % of flicker, in rolling bands: python bench/flicker.py CLIPS windows|full

CLIPS holds a folder for each clip, as for `ballsight evaluate`.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scores import score_clips

from ballsight.app.assembly import assemble
from ballsight.app.opening import open_source
from ballsight.common.process import set_up_process
from ballsight.config.settings import Settings
from ballsight.geometry.frame import Frame
from ballsight_proto import BallState

DEPTH, LAMP_HZ, READ_OUT_S = 0.15, 103.0, 0.008  # no usual frame rate divides this frequency, which would hide it


def flickering(frame: Frame) -> Frame:
    rows_s = frame.t_capture_ns / 1e9 + np.linspace(0, READ_OUT_S, len(frame.image))
    gains = (1 + DEPTH * np.sin(2 * np.pi * LAMP_HZ * rows_s)).astype(np.float32)
    return replace(frame, image=np.minimum(frame.image * gains[:, None, None], 255).astype(np.uint8))


def play(folder: Path, search: str) -> list[BallState]:
    source, settings = open_source(str(folder / "video.mp4"), Settings())
    pipeline = assemble(source, settings, "cpu", search, real_time=False)
    return [pipeline.step(flickering(frame), source.state) for frame in source.frames()]


if __name__ == "__main__":
    set_up_process()
    folders = sorted(path.parent for path in Path(sys.argv[1]).glob("*/labels.csv"))
    print(score_clips([(folder, play(folder, sys.argv[2])) for folder in folders]))
