"""The looks of balls, and of round things that are not balls, as linear-light BGRA squares."""

import colorsys
from dataclasses import dataclass

import cv2
import numpy as np

from ballsight.tools.train.backdrops import heading, log_uniform, texture
from ballsight.tools.train.corpus import SPRITE_PX, Corpus

_V, _U = np.indices((SPRITE_PX, SPRITE_PX), np.float32) / (SPRITE_PX - 1) * 2 - 1
_NORMALS = np.dstack([_U, _V, np.sqrt(np.maximum(0, 1 - _U**2 - _V**2))])


def to_light(image: np.ndarray) -> np.ndarray:
    """Linear light from 8-bit values, with a gamma of two: near enough for drawing, and quick."""
    return np.square(image.astype(np.float32) * np.float32(1 / 255))


def hsv(hue_deg: float, saturation: float, value: float) -> np.ndarray:
    """An 8-bit-scaled BGR colour."""
    return 255 * np.array(colorsys.hsv_to_rgb(hue_deg / 360 % 1, saturation, value)[::-1])


@dataclass(frozen=True)
class Palette:
    """What a patch's camera and settings make of colour."""

    grey: bool = False
    any_light: bool = False  # the ball may be dark or burnt out, and then only its motion tells it from a spot
    ball_hue_deg: float | None = None  # as `ball.colour` states it, for a ball that is not yellow

    @classmethod
    def random(cls, rng: np.random.Generator) -> Palette:
        kind = rng.random()
        if kind < 0.1:
            return cls(
                any_light=True, ball_hue_deg=rng.uniform(-25, 40) if rng.random() < 0.75 else rng.uniform(90, 335)
            )
        return cls(grey=kind < 0.26, any_light=True)


def ball_sprite(rng: np.random.Generator, corpus: Corpus, diameter_px: float, palette: Palette) -> np.ndarray:
    sprite = _lit_ball(rng, corpus, diameter_px, palette.ball_hue_deg)
    kind = rng.random() if palette.any_light else 1
    if kind < 0.2:  # in shade, or against the sun, which lights only its edge
        edge = np.maximum(0, _NORMALS[..., :2] @ heading(rng)) ** 6 * rng.uniform(0, 1) * (rng.random() < 0.4)
        sprite = sprite * (log_uniform(rng, 0.12, 0.6) + edge[..., None])
    elif kind < 0.3 and diameter_px < 24:  # floodlights burn out most of its colour
        sprite = sprite + rng.uniform(0.6, 0.97) * (sprite.max(axis=2, keepdims=True) - sprite)
        sprite = sprite * log_uniform(rng, 1, 2.5)
    return _finish(sprite, diameter_px)


def _lit_ball(rng: np.random.Generator, corpus: Corpus, diameter_px: float, hue_deg: float | None) -> np.ndarray:
    if hue_deg is not None:
        saturation, value = rng.uniform(0.5, 0.95), rng.uniform(0.65, 1.2)
        split_deg = rng.uniform(15, 35) * (rng.random() < 0.3)  # a junior ball has two colours
        hues_deg = hue_deg + rng.normal(0, 6) + np.array([-split_deg, split_deg])
        halves = to_light(np.array([hsv(hue, saturation, value) for hue in hues_deg]))
        return _shaded(rng, halves[(_NORMALS @ rng.normal(0, 1, 3) > _U * _V).astype(int)])
    if corpus.cutouts and diameter_px > 5 and rng.random() < 0.35:
        real = to_light(np.rot90(corpus.cutouts[rng.integers(len(corpus.cutouts))], int(rng.integers(4))))
        return real * log_uniform(rng, 0.5, 1.6)
    saturation, value = (
        rng.uniform(0.33, 0.92),
        rng.uniform(0.55, 1.15) if rng.random() < 0.8 else rng.uniform(1.1, 1.6),
    )
    if diameter_px < 6 and rng.random() < 0.25:  # video keeps little colour for a small ball
        saturation, value = rng.uniform(0.03, 0.07 * diameter_px + 0.1), rng.uniform(0.85, 1.3)
    light = _shaded(rng, to_light(hsv(np.clip(rng.normal(69, 8), 52, 92), saturation, value)))
    if diameter_px > 9:
        seam = np.abs(_NORMALS @ rng.normal(0, 0.6, 3) + 0.6 * _U * _V - rng.uniform(-0.3, 0.3)) < 0.04
        light[seam] = light[seam].max(axis=1, keepdims=True) * rng.uniform(0.5, 1.1)
        if rng.random() < 0.3:  # the maker's mark
            mark_u, mark_v = rng.uniform(-0.5, 0.5, 2)
            light[np.hypot(_U - mark_u, 2 * (_V - mark_v)) < 0.4] *= rng.uniform(0.2, 0.8)
    return light


def decoy_sprite(rng: np.random.Generator, corpus: Corpus, diameter_px: float, palette: Palette) -> np.ndarray:
    """A shadow, a ball of another sport, a head, an insect or a leaf. In grey, only its shape can give it away."""
    kind = rng.random()
    if kind < 0.25 or (palette.grey and diameter_px < 7):
        sprite = _finish(np.zeros((SPRITE_PX, SPRITE_PX, 3), np.float32), diameter_px)
        sprite[..., 3] = rng.uniform(0.2, 0.95)
        sprite[: int(rng.uniform(0.2 * palette.grey, 0.75) * len(sprite)), :, 3] = 0  # flattened by perspective
        return sprite
    if kind < 0.35 and diameter_px > 9:  # a football
        panels = cv2.resize(rng.random((7, 7), np.float32), (SPRITE_PX, SPRITE_PX)) < rng.uniform(0.35, 0.5)
        colours = to_light(
            np.array([hsv(0, 0, rng.uniform(0.7, 1)), hsv(rng.uniform(150, 400), 0.6, rng.random() / 2)])
        )
        return _finish(_shaded(rng, colours[panels.astype(int)]), diameter_px)
    if (kind < 0.55 or diameter_px < 7) and not palette.grey:
        pale = diameter_px > 24 and rng.random() < 0.3
        hue_deg = rng.uniform(125, 398) if rng.random() < 0.6 else rng.uniform(10, 36)
        if palette.ball_hue_deg is not None:
            hue_deg = palette.ball_hue_deg + rng.uniform(80, 280)
        colour = hsv(hue_deg, rng.uniform(0, 0.15) if pale else rng.uniform(0.4, 1), rng.uniform(0.2, 1))
        return _finish(_shaded(rng, to_light(colour)), diameter_px)
    light = to_light(cv2.resize(texture(rng, corpus, int(rng.integers(8, 48))), (SPRITE_PX, SPRITE_PX)))
    if kind < 0.75:
        light *= to_light(hsv(rng.uniform(35, 100), rng.uniform(0.4, 0.9), 1.2))
    ragged = cv2.resize(rng.random((5, 5), np.float32), (SPRITE_PX, SPRITE_PX))
    return _finish(light, diameter_px, np.clip((ragged - 0.5) * 12, 0, 1))


def speck_sprite(rng: np.random.Generator, diameter_px: float) -> np.ndarray:
    """Dust, a marker, a far bird or an insect. A ball that has lost its colour looks the same, and is as likely."""
    pale = rng.random() < 0.55
    saturation, value = (rng.uniform(0, 0.08), rng.uniform(0.55, 1.2)) if pale else rng.uniform((0, 0.05), (0.6, 0.45))
    colour = to_light(hsv(rng.uniform(0, 360) if pale else rng.uniform(5, 40), saturation, value))
    outline = np.hypot(_U, _V * rng.uniform(1, 2)) < 1
    return _finish(np.tile(colour, (SPRITE_PX, SPRITE_PX, 1)), diameter_px, outline * rng.uniform(0.5, 1))


def lamp_sprite(rng: np.random.Generator, diameter_px: float) -> np.ndarray:
    colour = to_light(hsv(rng.uniform(20, 70), rng.uniform(0, 0.4), rng.uniform(0.8, 1.6)))
    return _finish(np.tile(colour, (SPRITE_PX, SPRITE_PX, 1)), diameter_px)


def marked_sprite(rng: np.random.Generator, corpus: Corpus, diameter_px: float) -> np.ndarray:
    """A larger thing that carries glints and ball-coloured spots, as a racket, a shoe or an insect may."""
    side = round(diameter_px)
    light = to_light(cv2.resize(texture(rng, corpus, int(rng.integers(6, 48))), (side, side)))
    light *= log_uniform(rng, 0.08, 1.2)
    if rng.random() < 0.5:
        light *= to_light(hsv(rng.uniform(10, 60), rng.uniform(0.3, 0.8), 1))
    v, u = np.indices((side, side), np.float32) / (side - 1) * 2 - 1
    alpha = np.clip((0.9 - np.hypot(u, v * rng.uniform(1, 2.2))) * side / 3, 0, 1)
    for _ in range(rng.integers(1, 5)):
        if rng.random() < 0.65:
            radius, colour = log_uniform(rng, 1.5, 6) / side, hsv(rng.uniform(0, 360), rng.uniform(0, 0.2), 1)
        else:
            radius, colour = rng.uniform(0.1, 0.3), hsv(rng.uniform(38, 80), rng.uniform(0.3, 0.9), 1)
        spot_u, spot_v = rng.uniform(-0.7, 0.7, 2) * (1, 0.6)
        spot = np.clip((radius - np.hypot(u - spot_u, (v - spot_v) * rng.uniform(0.6, 1.4))) * side / 2 + 0.5, 0, 1)
        light += spot[..., None] * (to_light(colour * rng.uniform(0.55, 1.2)) - light)
        alpha = np.maximum(alpha, spot)
    return np.ascontiguousarray(np.rot90(np.dstack([light, alpha]), int(rng.integers(4))), np.float32)


def _shaded(rng: np.random.Generator, colour: np.ndarray) -> np.ndarray:
    lit = np.maximum(0, _NORMALS @ np.append(heading(rng) * rng.uniform(0, 1), rng.uniform(0.3, 1)))
    ambient = rng.uniform(0.3, 1)
    shade = ambient + (1 - ambient) * 1.4 * lit
    glare = log_uniform(rng, 0.005, 0.35) * lit**2 * colour.max()
    return shade[..., None] * colour + glare[..., None]


def _finish(light: np.ndarray, diameter_px: float, alpha: np.ndarray | None = None) -> np.ndarray:
    sprite = np.dstack([light, np.ones_like(_U) if alpha is None else alpha]).astype(np.float32)
    side = int(np.clip(diameter_px, 2, SPRITE_PX))
    return cv2.resize(sprite, (side, side), interpolation=cv2.INTER_AREA)
