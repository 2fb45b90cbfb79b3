"""Labelled single pictures. One frame cannot tell a resting ball from a flying one, so here every ball counts."""

from typing import NamedTuple

import cv2
import numpy as np
from tqdm import trange

from ballsight.sim.paint import paint_ball
from ballsight.tools.train.backdrops import PATCH_PX, draw_court, heading, log_uniform
from ballsight.tools.train.corpus import Corpus
from ballsight.tools.train.figures import draw_player
from ballsight.tools.train.patches import expose
from ballsight.tools.train.sprites import Palette, ball_sprite, decoy_sprite, marked_sprite, to_light

WIDTH_PX, HEIGHT_PX = 288, 160
MAX_BALLS, DECOYS = 8, 3
FAR_AWAY = (-1e4, -1e4, 1.0)


class Pictures(NamedTuple):
    images: np.ndarray  # (count, rows, columns, BGR)
    balls_px: np.ndarray  # (count, MAX_BALLS, u v diameter); unused rows lie far outside
    decoys_px: np.ndarray


def draw_pictures(corpus: Corpus, count: int, seed: int) -> Pictures:
    pool = Pictures(
        np.empty((count, HEIGHT_PX, WIDTH_PX, 3), np.uint8),
        np.empty((count, MAX_BALLS, 3), np.float32),
        np.empty((count, DECOYS, 3), np.float32),
    )
    for index in trange(count, desc="drawing", mininterval=10):
        for column, drawn in zip(pool, _draw(np.random.default_rng((seed, index)), corpus), strict=True):
            column[index] = drawn
    return pool


def _backdrop(rng: np.random.Generator, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    kind, balls_px = rng.random(), np.zeros((0, 3))
    if kind < 0.15:
        return cv2.resize(draw_court(rng, corpus), (WIDTH_PX, HEIGHT_PX)), balls_px
    if kind < 0.6:
        frames = corpus.videos[rng.integers(len(corpus.videos))].frames
        levels = frames[rng.integers(len(frames))]
    else:
        still = corpus.stills[rng.integers(len(corpus.stills))]
        levels, balls_px = still.image, still.balls_px
    level = int(rng.integers(len(levels)))
    size_px, scale = np.array(levels[level].shape[1::-1]), log_uniform(rng, 0.7, 1.4)
    scale = max(scale, *((WIDTH_PX, HEIGHT_PX) / size_px))
    corner_px = rng.random(2) * (scale * size_px - (WIDTH_PX, HEIGHT_PX))
    view = np.column_stack([scale * np.eye(2), -corner_px])
    image = cv2.warpAffine(levels[level], view, (WIDTH_PX, HEIGHT_PX), borderMode=cv2.BORDER_REPLICATE)
    balls_px = balls_px * scale / 2**level - (*corner_px + 0.5, 0)
    balls_px = balls_px[((balls_px[:, :2] >= 0) & (balls_px[:, :2] < (WIDTH_PX - 1, HEIGHT_PX - 1))).all(axis=1)]
    if len(balls_px) > MAX_BALLS // 2 or not all((balls_px[:, 2] > 3) & (balls_px[:, 2] < 70)):
        return _backdrop(rng, corpus)
    if not len(balls_px) and rng.random() < 0.35:  # other hues, so that shirts and cars come in yellow too
        image = np.ascontiguousarray(image[..., rng.permutation(3)])
    return image, balls_px


def _draw(rng: np.random.Generator, corpus: Corpus) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    image, real_px = _backdrop(rng, corpus)
    if not len(real_px) and rng.random() < 0.4:
        top, left = rng.integers(HEIGHT_PX - PATCH_PX), rng.integers(WIDTH_PX - PATCH_PX)
        region = image[top : top + PATCH_PX, left : left + PATCH_PX]
        draw_player(rng, frames := np.stack([region] * 4), np.zeros((4, 2)))
        region[:] = frames[-1]
    light = to_light(image)

    def paint(sprite: np.ndarray, diameter_px: float) -> tuple[float, float, float]:
        u_px, v_px = rng.random(2) * (WIDTH_PX - 1, HEIGHT_PX - 1)
        streak_px = heading(rng) * diameter_px * log_uniform(rng, 0.05, 2.5)
        paint_ball(light, sprite, u_px, v_px, diameter_px, *streak_px)
        return u_px, v_px, diameter_px

    def decoy(size_px: float) -> np.ndarray:
        plain = rng.random() < 0.8
        return decoy_sprite(rng, corpus, size_px, Palette()) if plain else marked_sprite(rng, corpus, size_px)

    decoys = [paint(decoy(size_px), size_px) for size_px in (log_uniform(rng, 6, 45) for _ in range(DECOYS))]
    sizes_px = [log_uniform(rng, 5, 42) for _ in range(rng.integers(MAX_BALLS // 2 + 1))]
    balls = [*real_px, *(paint(ball_sprite(rng, corpus, size_px, Palette()), size_px) for size_px in sizes_px)]
    (image,) = expose(rng, light[None], log_uniform(rng, 0.15, 1) if rng.random() < 0.3 else rng.uniform(0.8, 1.25))
    jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96))))[1]
    balls += [FAR_AWAY] * (MAX_BALLS - len(balls))
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), np.array(balls), np.array(decoys)


def near_ball(pool: Pictures, index: int, u_px: float, v_px: float, diameters: float = 1) -> bool:
    balls_px = pool.balls_px[index]
    return bool((np.hypot(balls_px[:, 0] - u_px, balls_px[:, 1] - v_px) < diameters * balls_px[:, 2] + 4).any())


def random_ball(rng: np.random.Generator, pool: Pictures, min_diameter_px: float) -> tuple[int, np.ndarray]:
    """A picture's index, and u, v and diameter of one of its balls."""
    while True:
        ball_px = pool.balls_px[index := int(rng.integers(len(pool.images))), rng.integers(MAX_BALLS)]
        if ball_px[2] >= min_diameter_px:
            return index, ball_px


def squares(rng: np.random.Generator, pool: Pictures, count: int, side_px: int, squeeze: float) -> Pictures:
    """A batch of square crops, narrowed by `squeeze` as a frame is when it is resized to a square."""
    chosen = rng.integers(len(pool.images), size=count)
    images, balls_px = np.empty((count, side_px, side_px, 3), np.uint8), pool.balls_px[chosen]
    for image, balls, index in zip(images, balls_px, chosen, strict=True):
        width_px = round(side_px / squeeze)
        left, top = rng.integers(WIDTH_PX - width_px + 1), rng.integers(HEIGHT_PX - side_px + 1)
        crop = pool.images[index, top : top + side_px, left : left + width_px]
        image[:] = cv2.resize(crop, (side_px, side_px), interpolation=cv2.INTER_AREA)
        balls[:, :2] = (balls[:, :2] - (left, top) + 0.5) * (side_px / width_px, 1) - 0.5
        for axis in (0, 1):
            if rng.random() < 0.5:
                image[:], balls[:, axis] = np.flip(image, 1 - axis), side_px - 1 - balls[:, axis]
    return Pictures(images, balls_px, pool.decoys_px[:0])
