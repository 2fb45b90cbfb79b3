"""Draws far balls as the two eyes of one camera see them, at places that are known to a thousandth of a pixel."""

import math

import cv2
import numba
import numpy as np

from ballsight.detect.far_centring import MIDDLE_PX, patch_corner_px
from ballsight.detect.far_centring import PATCH_PX as SIDE_PX
from ballsight.tools.train.backdrops import PATCH_PX, backdrop, heading, log_uniform, texture
from ballsight.tools.train.corpus import Corpus
from ballsight.tools.train.figures import draw_player
from ballsight.tools.train.patches import BATCH, compress, expose
from ballsight.tools.train.sprites import Palette, ball_sprite, to_light

CELL_PX = 24  # each scene holds a ball in every cell
CELLS = np.array([(u, v) for v in range(PATCH_PX // CELL_PX) for u in range(PATCH_PX // CELL_PX)]) * CELL_PX
PAIRS = BATCH // 2 * len(CELLS)
SPRITE_PX = 14


def draw_pairs(corpus: Corpus, seed: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Patches (PAIRS, eye, 4, side, side, 3), and each one's ball: u and v from the patch's middle, and diameter."""
    rng = np.random.default_rng(seed)
    scenes, places = zip(*(_draw_scene(rng, corpus) for _ in range(BATCH // 2)), strict=True)
    batch, balls = np.concatenate(scenes), np.stack(places)
    if rng.random() < 0.65:
        batch = compress(batch, crf=int(rng.integers(8, 24)))
    rough_px = balls[..., :2] + rng.standard_t(4, balls[..., :2].shape).clip(-4, 4) * 0.3  # as the detector has them
    corners = np.vectorize(patch_corner_px)(rough_px).clip(0, PATCH_PX - SIDE_PX)
    balls[..., :2] -= corners + MIDDLE_PX
    patches = np.empty((*balls.shape[:3], 4, SIDE_PX, SIDE_PX, 3), np.uint8)
    for scene, cell, eye in np.ndindex(balls.shape[:3]):
        left, top = corners[scene, cell, eye]
        patches[scene, cell, eye] = batch[2 * scene + eye, :, top : top + SIDE_PX, left : left + SIDE_PX]
    return patches.reshape(PAIRS, *patches.shape[2:]), balls.reshape(PAIRS, 2, 3).astype(np.float32)


def _draw_scene(rng: np.random.Generator, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Both eyes' four images, and the balls by cell and eye."""
    patches, shifts_px = backdrop(rng, corpus)
    while np.abs(shifts_px[1:]).max() > 2:  # a stereo camera's earlier frames are always aligned
        patches, shifts_px = backdrop(rng, corpus)
    for _ in range(rng.poisson(1.0)):
        draw_player(rng, patches, shifts_px, tallest_px=130)
    light = to_light(patches)
    if rng.random() < 0.3:  # a plain wall or the sky, on which a faint ball still shows
        share, tint = rng.uniform(0.5, 1), rng.uniform(0.7, 1.5, 3).astype(np.float32)
        light += share * (light.mean(axis=(0, 1, 2)) * tint - light)
    if rng.random() < 0.35:
        _add_crowd(rng, corpus, light, shifts_px)
    light = np.stack([_moved(light, rng.uniform(-0.5, 0.5, 2)) for _ in range(2)])
    palette, blur_px = Palette.random(rng), rng.uniform(0.35, 0.65)
    sprite: np.ndarray = cv2.resize(ball_sprite(rng, corpus, rng.uniform(3, 8), palette), (SPRITE_PX, SPRITE_PX))
    if rng.random() < 0.85:
        sprite = _lit_from_above(rng, sprite)
    sprite[..., :3] *= log_uniform(rng, 0.55, 1.2)
    balls = np.stack([_fly(rng, light, sprite, cell, shifts_px, blur_px) for cell in CELLS])
    if rng.random() < 0.25:
        _hang_net(rng, light, shifts_px)
    dimming = log_uniform(rng, 0.25, 1) if rng.random() < 0.2 else rng.uniform(0.8, 1.2)
    both = expose(rng, np.concatenate(light, axis=2), dimming).reshape(4 * PATCH_PX, -1, 3)
    both = cv2.LUT(both, (255 * np.linspace(0, 1, 256) ** rng.uniform(0.85, 1.08) + 0.5).astype(np.uint8))
    both = _thin_colour(rng, both, palette.grey)
    return both.reshape(4, PATCH_PX, 2, PATCH_PX, 3).transpose(2, 0, 1, 3, 4), balls


def _lit_from_above(rng: np.random.Generator, sprite: np.ndarray) -> np.ndarray:
    """As by the sun or by lamps. A far ball is too small to show its shading, which moves its seeming centre."""
    moments, middle_px = cv2.moments(sprite[..., 1].copy()), (SPRITE_PX - 1) / 2
    right, down = (moments[axis] - middle_px * moments["m00"] for axis in ("m10", "m01"))
    angle_deg = math.degrees(math.atan2(right, -down)) + rng.normal(0, 40)
    turn = cv2.getRotationMatrix2D((middle_px, middle_px), angle_deg, 1)
    return cv2.warpAffine(sprite, turn, (SPRITE_PX, SPRITE_PX), borderMode=cv2.BORDER_REPLICATE)


def _add_crowd(rng: np.random.Generator, corpus: Corpus, light: np.ndarray, shifts_px: np.ndarray) -> None:
    """Ragged shapes that move, so that the slow background holds only a smear of them, as it does of the opponent."""
    size, cells = (PATCH_PX, PATCH_PX), rng.integers(5, 22, 2)
    colours = to_light(cv2.resize(texture(rng, corpus, int(rng.integers(24, 128))), size, interpolation=cv2.INTER_AREA))
    heights = cv2.resize(rng.normal(0, 1, cells).astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    cover = np.clip((heights - rng.uniform(-0.2, 0.8)) * rng.uniform(2, 8), 0, 1)
    layer = np.dstack([colours * cover[..., None] * log_uniform(rng, 0.08, 2.5), cover]).astype(np.float32)
    step_px, lag = heading(rng) * (1, 0.5) * log_uniform(rng, 0.1, 2.5), rng.uniform(2, 8)
    smear = cv2.GaussianBlur(layer, (0, 0), 0.3 + min(3, math.hypot(*step_px) * lag / 3)) * rng.uniform(0, 1)
    for image, own, age, shift_px in zip(light, (smear, layer, layer, layer), (lag, 2, 1, 0), shifts_px, strict=True):
        (moved,) = _moved(own[None], shift_px - age * step_px)
        image[:] = image * (1 - moved[..., 3:]) + moved[..., :3]


def _moved(light: np.ndarray, by_px: np.ndarray) -> np.ndarray:
    move, size = np.column_stack([np.eye(2), by_px]), (PATCH_PX, PATCH_PX)
    return np.stack([cv2.warpAffine(image, move, size, borderMode=cv2.BORDER_REFLECT) for image in light])


def _fly(
    rng: np.random.Generator,
    light: np.ndarray,
    sprite: np.ndarray,
    cell: np.ndarray,
    shifts_px: np.ndarray,
    blur_px: float,
) -> np.ndarray:
    """Paints one ball into both eyes; returns its newest u, v and diameter in each."""
    diameter_px = log_uniform(rng, 1.4, 4.5) if rng.random() < 0.6 else rng.uniform(3, 9)
    step = heading(rng) * diameter_px * log_uniform(rng, 0.1, 4)
    streak = step * min(log_uniform(rng, 0.03, 0.6), 7 / math.hypot(*step))
    earlier_step = step + rng.normal(0, 0.1, 2) * (1 + math.hypot(*step))
    middle, apart = cell + CELL_PX / 2 + rng.uniform(-1.5, 1.5, 2), rng.uniform(-1, 1, 2) * (2, 1)
    trace, shadow = rng.uniform(0, 0.4) * (rng.random() < 0.2), rng.uniform(0.2, 0.7) * (rng.random() < 0.06)
    dark, below = sprite * np.array([0, 0, 0, 1], np.float32), rng.uniform((-1, 0.3), (1, 2)) * diameter_px
    places = middle + apart, middle - apart
    for images, now in zip(light, places, strict=True):
        if shadow:
            _splat(images[3], dark, now + below, 0.6 * diameter_px, np.array([diameter_px, 0.0]), blur_px, shadow)
        ago = now - step * rng.uniform(1.5, 3), now - step - earlier_step, now - step, now
        for image, place, shift, opacity in zip(images, ago, shifts_px, (trace, 1.0, 1.0, 1.0), strict=True):
            if opacity and np.abs(place - now).max() < CELL_PX / 2:
                _splat(image, sprite, place + shift, diameter_px, streak, blur_px, opacity)
    return np.column_stack([places, (diameter_px, diameter_px)])


@numba.njit(cache=True, fastmath=True)
def _splat(
    light: np.ndarray,
    sprite: np.ndarray,
    place_px: np.ndarray,
    diameter_px: float,
    streak_px: np.ndarray,
    blur_px: float,
    opacity: float,
) -> None:
    """Spreads each point of the ball over the pixels near it. `paint_ball` is too coarse for a hundredth of a pixel."""
    reach = int(diameter_px / 2 + np.abs(streak_px).max() / 2) + 5
    left, top, layer = (
        round(place_px[0]) - reach,
        round(place_px[1]) - reach,
        np.zeros((2 * reach + 1, 2 * reach + 1, 4)),
    )
    steps, side, weights = 1 + int(math.hypot(streak_px[0], streak_px[1])), len(sprite), np.empty((2, 5))
    share, firsts = opacity * (diameter_px / side) ** 2 / steps, np.empty(2, np.int64)
    for step, row, column in np.ndindex(steps, side, side):
        offsets = (column + 0.5) / side - 0.5, (row + 0.5) / side - 0.5
        if math.hypot(*offsets) > 0.5:
            continue
        for axis in range(2):
            at_px = place_px[axis] + offsets[axis] * diameter_px + ((step + 0.5) / steps - 0.5) * streak_px[axis]
            firsts[axis], total = round(at_px) - 2, 0.0
            for tap in range(5):
                weights[axis, tap] = math.exp(-((firsts[axis] + tap - at_px) ** 2) / (2 * blur_px**2))
                total += weights[axis, tap]
            for tap in range(5):
                weights[axis, tap] /= total
        for down, across in np.ndindex(5, 5):
            for channel in range(4):
                layer[firsts[1] + down - top, firsts[0] + across - left, channel] += (
                    share * weights[1, down] * weights[0, across] * sprite[row, column, channel]
                )
    for y in range(max(0, top), min(light.shape[0], top + len(layer))):
        for x in range(max(0, left), min(light.shape[1], left + len(layer))):
            for channel in range(3):
                seen = light[y, x, channel] * max(0.0, 1 - layer[y - top, x - left, 3])
                light[y, x, channel] = seen + layer[y - top, x - left, channel]


def _hang_net(rng: np.random.Generator, light: np.ndarray, shifts_px: np.ndarray) -> None:
    """In front of each row of balls: a white band, and below it a mesh that is too fine to see."""
    v, u = np.indices((PATCH_PX, PATCH_PX), np.float32)
    below_px = v - rng.normal(0, 0.03) * (u - PATCH_PX / 2) - rng.uniform(2, 16)
    band_px, mesh, white = rng.uniform(1.5, 6), rng.uniform(0.1, 0.45), rng.uniform(0.3, 0.95)
    for images in light:
        row_px = rng.uniform(-1, 1)
        for image, (_, shift_px) in zip(images, shifts_px, strict=True):
            down_px = ((below_px - shift_px - row_px + 6) % CELL_PX - 6)[..., None]
            under = np.clip((down_px - band_px) / 1.3 + 0.5, 0, 1)
            band = np.clip(down_px / 1.3 + 0.5, 0, 1) - under
            image[:] = image * (1 - band - mesh * under * np.clip((CELL_PX - 6 - down_px) / 3, 0, 1)) + white * band


def _thin_colour(rng: np.random.Generator, picture: np.ndarray, grey: bool) -> np.ndarray:
    """Cameras and decoders keep colour for every second column, or row too, and each does so in its own way."""
    planes = cv2.cvtColor(picture, cv2.COLOR_BGR2YCrCb)
    colour, kind, rows = planes[..., 1:], rng.random(), int(rng.integers(1, 3))
    if grey:
        colour[:] = 128
    elif kind < 0.55:
        blurred = cv2.GaussianBlur(colour, (5, 5), rng.uniform(0.3, 1.0))
        kept = cv2.blur(blurred, (2, rows), anchor=(0, 0)) if kind < 0.35 else blurred
        spread = cv2.INTER_NEAREST if rng.random() < 0.75 else cv2.INTER_LINEAR
        colour[:] = cv2.resize(kept[::rows, ::2], None, fx=2, fy=rows, interpolation=spread)
    return cv2.cvtColor(planes, cv2.COLOR_YCrCb2BGR)
