"""Composes labelled training patches: backdrop, players, decoys, balls, then a camera and a codec."""

from fractions import Fraction

import av
import cv2
import numpy as np

from ballsight.detect.recolouring import recoloured, yellow_from
from ballsight.sim.paint import paint_ball
from ballsight.tools.train.backdrops import PATCH_PX, backdrop, heading, log_uniform
from ballsight.tools.train.corpus import Corpus
from ballsight.tools.train.figures import draw_bird, draw_player, draw_rain
from ballsight.tools.train.sprites import (
    Palette,
    ball_sprite,
    decoy_sprite,
    hsv,
    lamp_sprite,
    marked_sprite,
    speck_sprite,
    to_light,
)

GRID = (4, 8)  # patches are compressed together, as one picture
BATCH = GRID[0] * GRID[1]
MAX_BALLS = 3
NO_BALL = np.array([-1e3, -1e3, 1, 0, 0], np.float32)
MIN_CONTRAST = 12  # grey levels; a fainter ball is neither asked for nor punished
_NOISE = np.random.default_rng(0).standard_normal((9 * PATCH_PX, 4 * PATCH_PX, 3), np.float32)
_GRAIN = 2.4 * cv2.GaussianBlur(_NOISE[..., [0, 0, 0]], (0, 0), 0.7)  # as a camera's own denoising leaves it


def draw_batch(corpus: Corpus, seed: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Patches (BATCH, 4, side, side, 3), slow background first and newest frame last, and their balls.

    A ball is u, v, diameter, streak length and whether it must be found. Unused rows lie far outside.
    """
    rng = np.random.default_rng(seed)
    palettes = [Palette.random(rng) for _ in range(BATCH)]
    patches, balls = zip(*(_draw_patch(rng, corpus, palette) for palette in palettes), strict=True)
    batch = np.stack(patches)
    if rng.random() < 0.8:
        batch = compress(batch, crf=int(rng.integers(14, 31)))
    for patch, palette in zip(batch, palettes, strict=True):
        if palette.ball_hue_deg is not None:  # after the codec, as in the service
            patch[:] = recoloured(patch, yellow_from(hsv(palette.ball_hue_deg, 0.75, 1)))
        fault = rng.random()
        if fault < 0.05:  # a repeated frame
            patch[2] = patch[3]
        elif fault < 0.10:
            patch[1] = patch[2]
        elif fault < 0.18:  # no background yet
            patch[0] = patch[1]
    return batch, np.stack(balls)


def _draw_patch(rng: np.random.Generator, corpus: Corpus, palette: Palette) -> tuple[np.ndarray, np.ndarray]:
    patches, shifts_px = backdrop(rng, corpus)
    for draw, chance in ((draw_player, 0.35), (draw_bird, 0.12), (draw_rain, 0.07)):
        if rng.random() < chance:
            draw(rng, patches, shifts_px)
    light = to_light(patches)
    for _ in range(rng.poisson(0.6)):
        diameter_px = log_uniform(rng, 2, 12 if rng.random() < 0.3 else 50)
        _fly(rng, light, decoy_sprite(rng, corpus, diameter_px, palette), diameter_px, shifts_px)
    for _ in range(rng.poisson(0.1 if palette.grey else 0.35)):
        diameter_px = log_uniform(rng, 2, 9)
        _fly(rng, light, speck_sprite(rng, diameter_px), diameter_px, shifts_px, 0.3)
    if rng.random() < 0.3:
        diameter_px = log_uniform(rng, 10, 110)
        _fly(rng, light, marked_sprite(rng, corpus, diameter_px), diameter_px, shifts_px, 0.06)
    for _ in range(rng.poisson(0.7 if shifts_px.any() else 0.3)):
        _rest(rng, light, corpus, shifts_px, palette)
    balls = np.tile(NO_BALL, (MAX_BALLS, 1))
    dimming = log_uniform(rng, 0.12, 1) if rng.random() < 0.25 else rng.uniform(0.8, 1.25)
    for ball in balls[: rng.choice(4, p=(0.25, 0.35, 0.25, 0.15))]:
        diameter_px = log_uniform(rng, 1.5, 10) if rng.random() < 0.62 else log_uniform(rng, 4, 66)
        bare = light[3].copy()
        ball[:4] = _fly(rng, light, ball_sprite(rng, corpus, diameter_px, palette), diameter_px, shifts_px)
        if rng.random() < 0.12:  # a cord, a post or a racket in front
            start = int(ball[0] + rng.uniform(-0.7, 0.4) * diameter_px)
            hidden = slice(max(0, start), max(0, start + int(rng.uniform(0.1, 0.4) * diameter_px + 0.5)))
            light[3, :, hidden] = bare[:, hidden]
        ball[4] = _contrast(light[3] * dimming, bare * dimming, palette) > MIN_CONTRAST * max(1, 3.3 / diameter_px)
    smear_px = int(abs(shifts_px[2, 0]) * rng.random())
    if smear_px > 1:  # a pan blurs the whole scene, resting balls too
        light = np.stack([cv2.blur(image, (smear_px | 1, 1)) for image in light])
        balls[:, 3] += smear_px
        balls[:, 4] *= balls[:, 2] > smear_px / 2
    patches = expose(rng, light, dimming)
    if palette.grey:
        patches[:] = cv2.cvtColor(patches.reshape(-1, PATCH_PX, 3), cv2.COLOR_BGR2GRAY).reshape(4, PATCH_PX, -1, 1)
    return patches, balls


def _contrast(light: np.ndarray, bare: np.ndarray, palette: Palette) -> float:
    change = np.sqrt(light.clip(0, 1)) - np.sqrt(bare.clip(0, 1))
    return 255 * cv2.norm(cv2.cvtColor(change, cv2.COLOR_BGR2GRAY) if palette.grey else change, cv2.NORM_INF)


def _paint(light: np.ndarray, sprite: np.ndarray, place: np.ndarray, diameter_px: float, streak: np.ndarray) -> None:
    paint_ball(light, sprite, place[0], place[1], diameter_px, streak[0], streak[1])


def _fly(
    rng: np.random.Generator,
    light: np.ndarray,
    sprite: np.ndarray,
    diameter_px: float,
    shifts_px: np.ndarray,
    pace: float = 1,
) -> tuple[float, float, float, float]:
    """Paint one flight into the three frames; return its newest u, v, diameter and streak length."""
    step = heading(rng) * min(
        110,
        max(
            np.clip(2 * np.abs(shifts_px[1:]).max(), 0.35, 1.5),  # slower than the camera is at rest
            pace * diameter_px * log_uniform(rng, *((0.06, 1) if rng.random() < 0.35 else (0.7, 14))),
        ),
    )
    speed_px = float(np.hypot(*step))
    earlier_step = step + rng.normal(0, 0.08 * speed_px, 2) if rng.random() < 0.9 else heading(rng) * speed_px
    shutter = min(log_uniform(rng, 0.06, 1.4), 1, 14 * diameter_px / speed_px, 70 / speed_px)
    growth = 1 + rng.normal(0, 0.03)
    now = rng.uniform(2, PATCH_PX - 2, 2)
    places = (now - step - earlier_step + shifts_px[1], now - step + shifts_px[2], now)
    for age, place, streak in zip((2, 1, 0), places, (earlier_step, step, step), strict=True):
        if age == 0 or rng.random() > 0.04:
            _paint(light[3 - age], sprite, place, diameter_px / growth**age, streak * shutter)
    if rng.random() < 0.15:  # the trace that a slow ball leaves in the background
        trace = sprite * np.array([1, 1, 1, rng.uniform(0.05, 0.5)], np.float32)
        _paint(light[0], trace, places[0] - step, diameter_px, 2 * step)
    return now[0], now[1], diameter_px, speed_px * shutter


def _rest(rng: np.random.Generator, light: np.ndarray, corpus: Corpus, shifts_px: np.ndarray, palette: Palette) -> None:
    """Paint what only looks like a flying ball: one that lies still, one that has left, a glint or a lamp."""
    diameter_px, place = log_uniform(rng, 2, 24), rng.uniform(0, PATCH_PX, 2)
    sprite = ball_sprite(rng, corpus, diameter_px, palette) if rng.random() < 0.6 else lamp_sprite(rng, diameter_px / 2)
    kind, parallax = rng.random(), rng.uniform(0.9, 1.1)
    opacities = (
        np.ones(4)
        if kind < 0.35
        else np.array([0, 1, 1, 1])
        if kind < 0.5 and np.abs(shifts_px[1:]).max() > 1
        else np.eye(4)[0]
        if kind < 0.62
        else np.array([1, rng.integers(2), rng.integers(2), 1])  # a player has just uncovered it
        if kind < 0.8
        else rng.uniform(0.4, 1, 4)
    )
    for image, shift, opacity in zip(light, shifts_px, opacities, strict=True):
        sprite[..., 3] = opacity
        _paint(image, sprite, place + shift * parallax, diameter_px, np.zeros(2))


def expose(rng: np.random.Generator, light: np.ndarray, dimming: float) -> np.ndarray:
    warmth = rng.normal(0.03, 0.1) if rng.random() < 0.8 else rng.uniform(0.1, 0.4)
    cast = dimming * np.exp(np.array([-warmth, rng.normal(0, 0.04), 0.7 * warmth]))
    flicker = 1 + rng.normal(0, 0.04 if rng.random() < 0.2 else 0.002, 4)
    blur_px, sharpen = log_uniform(rng, 0.25, 1.0), rng.uniform(0.4, 1.8) * (rng.random() < 0.3)
    noise = log_uniform(rng, 0.3, 7)
    grains = _NOISE if rng.random() < 0.5 else _GRAIN
    patches = np.empty(light.shape, np.uint8)
    for index, image in enumerate(light):
        image = cv2.GaussianBlur(cv2.transform(image, np.diag(cast * flicker[index])), (5, 5), blur_px)
        image = np.sqrt(np.minimum(image, 1))
        if sharpen:
            image = cv2.addWeighted(image, 1 + sharpen, cv2.GaussianBlur(image, (5, 5), 1.2), -sharpen, 0)
        top, left = rng.integers(7 * PATCH_PX), rng.integers(PATCH_PX)
        grain = grains[top : top + image.shape[0], left : left + image.shape[1]]
        cv2.addWeighted(image, 255, grain, noise if index else noise / 3, 0, patches[index], cv2.CV_8U)
    return patches


def compress(batch: np.ndarray, crf: int) -> np.ndarray:
    """Through H.264 and back: its smearing between frames is what erases a small ball's colour."""
    rows, columns = GRID
    tiled = batch.reshape(rows, columns, 4, PATCH_PX, PATCH_PX, 3).transpose(2, 0, 3, 1, 4, 5)
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.height, encoder.width, encoder.pix_fmt = rows * PATCH_PX, columns * PATCH_PX, "yuv420p"
    encoder.time_base, encoder.thread_count, decoder.thread_count = Fraction(1, 30), 1, 1
    encoder.options = {"crf": str(crf), "preset": "superfast", "tune": "zerolatency", "sc_threshold": "0"}
    pictures = []
    for index, picture in enumerate(tiled.reshape(4, encoder.height, encoder.width, 3)):
        planes: np.ndarray = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        frame.pts = index
        for packet in encoder.encode(frame):
            pictures += [cv2.cvtColor(f.to_ndarray(), cv2.COLOR_YUV2BGR_I420) for f in decoder.decode(packet)]
    tiled = np.stack(pictures).reshape(4, rows, PATCH_PX, columns, PATCH_PX, 3)
    return tiled.transpose(1, 3, 0, 2, 4, 5).reshape(batch.shape)
