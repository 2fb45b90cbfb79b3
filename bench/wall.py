"""`ballsight wall` on rendered rallies over real, fixed-camera videos: python bench/wall.py FOLDER VIDEO...

Each video is the background of two rallies of six from each camera position, compressed as H.264 and kept in FOLDER.
"""

import csv
import itertools
import math
import subprocess
import sys
import zlib
from pathlib import Path

import av
import numpy as np

from ballsight.sim.wall_rally import CAMERAS, HEIGHT_M, WIDTH_M, WallSim, practice

SAME_S = 0.1


def film(source: WallSim, path: Path) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", round(source.fps), {"crf": "20", "preset": "superfast"})
        stream.codec_context.width, stream.codec_context.height = 1280, 720
        for frame in iter(source.read, None):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.image[:, :1280].copy(), "bgr24")))
        container.mux(stream.encode())


def score(folder: Path, view: str, background: Path, fps: int) -> tuple[int, list[float], int, int]:
    """True impacts, the errors of those found, and how many were found twice or made up."""
    path = folder / f"{view}-{background.parent.name}-{background.stem}-{fps}.mp4"
    rally, truths = practice(zlib.crc32(path.name.encode()), 2, 6)
    with av.open(str(background)) as video:
        pictures = itertools.islice(video.decode(video=0), 0 if path.exists() else 90)
        source = WallSim(rally, view, fps, [picture.to_ndarray(format="bgr24") for picture in pictures])
    if not path.exists():
        film(source, path)
    marks = ["--corners", *np.ravel(source.corners_px), "--size", WIDTH_M, HEIGHT_M, "--device", "cpu"]
    command = ["wall", path, *marks, "--csv", path.with_suffix(".csv"), "--report", path.with_suffix(".html")]
    subprocess.run([sys.executable, "-m", "ballsight", *map(str, command)], check=True, stdout=subprocess.DEVNULL)
    with path.with_suffix(".csv").open() as file:
        rows = [[float(row[key]) for key in ("time_s", "u_px", "v_px")] for row in csv.DictReader(file)]
    matches = [
        [math.dist(row[1:], source.pixel_of(at_m)) for row in rows if abs(row[0] - t_s) < SAME_S]
        for t_s, at_m in truths
    ]
    errors_px, matched = [found[0] for found in matches if found], sum(map(len, matches))
    return len(truths), errors_px, matched - len(errors_px), len(rows) - matched


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    print("| Camera | Found | Twice | Made up | Mean error (px) | Largest |\n|---|---|---|---|---|---|")
    for view in CAMERAS:
        runs = [score(folder, view, Path(name), fps) for name, fps in zip(sys.argv[2:], itertools.cycle((30, 60)))]
        count, twice, invented = (sum(run[column] for run in runs) for column in (0, 2, 3))
        errors_px = [error_px for run in runs for error_px in run[1]]
        cells = (f"{len(errors_px)} of {count}", twice, invented, f"{np.mean(errors_px):.2f}", f"{max(errors_px):.1f}")
        print(f"| {view} | " + " | ".join(map(str, cells)) + " |", flush=True)
