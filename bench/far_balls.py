"""Both ways of centring, on real balls made to look far: python bench/far_balls.py FOLDER...

Each FOLDER has a video.mp4, and may have a config.toml. Every large ball is shrunk to about 3 px twice, on two grids
and with its own noise, as two eyes would see it. The shift between the grids is known, so no labels are needed.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ballsight.app.assembly import assemble
from ballsight.app.opening import open_source
from ballsight.common.process import set_up_process
from ballsight.config.settings_file import load_settings
from ballsight.detect.centring import Centring, learnt_background
from ballsight.detect.far_centring import centre_far_balls
from ballsight.detect.history import History
from ballsight.geometry.frame import LEFT, Detection

SIDE_PX, FAR_PX, MIN_SCALE = 32, 3.0, 3
NOISE_LEVELS = 0.7, 2.0, 2.0, 2.0  # shrinking averages the camera's own away; the background has less
ROUGH_PX = 0.25  # the detector's error


def balls_in(folder: Path) -> Iterator[tuple[History, Detection]]:
    config = folder / "config.toml"
    source, settings = open_source(str(folder / "video.mp4"), load_settings(config if config.exists() else None))
    pipeline = assemble(source, settings, "cpu", None, real_time=False)
    for frame in source.frames():
        for ball in pipeline.measured(pipeline.step(frame, source.state).ball):
            (history := pipeline.perception.detector.history).fill()
            yield history, ball


def from_afar(history: History, ball: Detection, rng: np.random.Generator) -> list[tuple[float, float]] | None:
    """The error along u and its stated standard deviation, for the fit and for the network."""
    scale = round(ball.diameter_px / FAR_PX)
    left, top = (int(at_px) - SIDE_PX // 2 * scale + rng.integers(-scale, scale + 1) for at_px in ball[1:3])
    box = np.s_[top : top + SIDE_PX * scale, left : left + SIDE_PX * scale]
    crops = [image[history.eye_box(ball.eye)][box] for image in history.images]
    if scale < MIN_SCALE or crops[0].shape[:2] != (SIDE_PX * scale,) * 2:
        return None
    images = []
    for crop, noise in zip(crops, NOISE_LEVELS, strict=True):
        light = cv2.resize(np.square(crop, dtype=np.float32), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
        images.append(np.clip(np.sqrt(light) + rng.normal(0.5, noise, (SIDE_PX, SIDE_PX, 1)), 0, 255).astype(np.uint8))
    far = History(images[0], 1)
    for image in images[1:]:
        far.push(image)
    place_px = (np.subtract(ball[1:3], (left, top)) + 0.5) / scale - 0.5
    rough = Detection(LEFT, *rng.normal(place_px, ROUGH_PX).tolist(), ball.diameter_px / scale, 0.9, "", ROUGH_PX)
    found = Centring(learnt_background).centre(far, rough), centre_far_balls(far, [rough])[rough]
    return [(one.u_px - place_px[0], one.sigma_px) for one in found]


if __name__ == "__main__":
    set_up_process()
    rng = np.random.default_rng(0)
    seen = (ball for folder in sys.argv[1:] for ball in balls_in(Path(folder)))
    pairs = np.array([pair for ball in seen if all(pair := [from_afar(*ball, rng), from_afar(*ball, rng)])])
    errors_px, sigmas_px = np.abs(pairs[:, 0, :, 0] - pairs[:, 1, :, 0]), np.hypot(pairs[:, 0, :, 1], pairs[:, 1, :, 1])
    print(f"| {len(pairs)} balls | Error of the disparity (px) | Real over stated error |\n|---|---|---|")
    for name, own_px, stated_px in zip(("Fit", "Network"), errors_px.T, sigmas_px.T, strict=True):
        ratio = np.sqrt(np.mean((own_px / stated_px) ** 2))
        print(f"| {name} | {np.median(own_px):.3f} / {np.quantile(own_px, 0.9):.3f} | {ratio:.1f} |")
