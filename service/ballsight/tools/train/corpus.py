"""Loads the videos and photographs that training patches are drawn over."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ballsight.camera.images import load_image
from ballsight.common.errors import InputError
from ballsight.detect.background import follow
from ballsight.tools.label.descriptions import RowLayout
from ballsight.tools.label.yolo_format import read_boxes

BACKGROUND_EVERY = 6  # frames between stored slow backgrounds
SPRITE_PX = 32
MIN_CUTOUT_PX = 18
Pyramid = list[np.ndarray]
FalseAlarm = tuple[list[np.ndarray], np.ndarray]  # the network's four images, and where in them it fired


@dataclass(frozen=True)
class Video:
    frames: list[Pyramid]
    backgrounds: list[Pyramid]
    motion: np.ndarray  # rows of frame, u, v where the picture changes: where false alarms live


@dataclass(frozen=True)
class Still:
    image: Pyramid
    balls_px: np.ndarray  # rows of u, v, diameter


@dataclass(frozen=True)
class Corpus:
    videos: list[Video]
    stills: list[Still]
    cutouts: list[np.ndarray]  # real balls, as uint8 BGR squares
    false_alarms: Sequence[list[FalseAlarm]] = ()  # for each video that has any


def load_corpus(data: Path, held_out: Collection[str] = ()) -> Corpus:
    """Read `backgrounds/*/video.mp4` and the YOLO-format sets `stills/*` under `data`."""
    videos = [p for p in sorted(data.glob("backgrounds/*/video.mp4")) if p.parent.name not in held_out]
    images = sorted(data.glob("stills/*/images/*"))
    if not videos or not images:
        raise InputError(f"{data} lacks backgrounds/*/video.mp4 or stills/*/images: see models/README.md")
    with ThreadPoolExecutor() as pool:
        loading = pool.map(_load_video, videos)
        stills = list(pool.map(read_still, images))
        return Corpus(list(loading), stills, [ball for still in stills for ball in cut_out(still)])


def _pyramid(image: np.ndarray) -> Pyramid:
    levels = [image]
    while min(levels[-1].shape[:2]) >= 200:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return levels


def _load_video(path: Path) -> Video:
    capture, rng = cv2.VideoCapture(str(path)), np.random.default_rng(0)
    frames: list[Pyramid] = []
    backgrounds, motion = [], []
    while (image := capture.read()[1]) is not None:
        if not frames:
            background = image.copy()
        if len(frames) % BACKGROUND_EVERY == 0:
            backgrounds.append(_pyramid(background.copy()))
        follow(background, image)
        frames.append(_pyramid(image))
        if len(frames) > 2:
            places = moving_places(rng, frames[-1][1], frames[-2][1], 48)
            motion.append(np.column_stack([np.full(48, len(frames) - 1), 2 * places]))
    if not motion:
        raise InputError(f"{path} has fewer than three frames: remove it")
    return Video(frames, backgrounds, np.concatenate(motion))


def moving_places(rng: np.random.Generator, image: np.ndarray, earlier: np.ndarray, count: int) -> np.ndarray:
    """Rows of u and v, drawn mostly from where the two differ."""
    change = cv2.absdiff(image, earlier)[::2, ::2, 1]
    weight = np.minimum(change, 60).ravel().astype(float) ** 3 + 1e-3
    v, u = np.divmod(rng.choice(weight.size, count, p=weight / weight.sum()), change.shape[1])
    return 2 * np.column_stack([u, v])


def read_still(path: Path, layout: RowLayout | None = None) -> Still:
    image = load_image(path)
    return Still(_pyramid(image), read_boxes(path, image.shape[1], image.shape[0], layout))


def cut_out(still: Still) -> list[np.ndarray]:
    """Labelled balls that fill their box with yellow; loose boxes would teach a halo."""
    disc = np.hypot(*(np.indices((SPRITE_PX, SPRITE_PX)) - (SPRITE_PX - 1) / 2)) < SPRITE_PX / 2
    cutouts = []
    for u, v, diameter in still.balls_px[still.balls_px[:, 2] >= MIN_CUTOUT_PX]:
        side = int(0.8 * diameter)
        crop = cv2.resize(cv2.getRectSubPix(still.image[0], (side, side), (u, v)), (SPRITE_PX, SPRITE_PX))
        hue, saturation, _ = cv2.cvtColor(crop, cv2.COLOR_BGR2HSV)[disc].T
        if np.mean((hue > 22) & (hue < 48) & (saturation > 50)) > 0.93:
            cutouts.append(crop)
    return cutouts
