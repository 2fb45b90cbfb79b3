"""Drawn players, birds and rain: heads, hands, shoes, rackets and wings are the false alarms of a real court."""

import cv2
import numpy as np

from ballsight.tools.train.backdrops import PATCH_PX, heading, log_uniform
from ballsight.tools.train.sprites import hsv

SUBPIXEL_BITS = 4


def draw_player(rng: np.random.Generator, patches: np.ndarray, shifts_px: np.ndarray, tallest_px: float = 420) -> None:
    """Draw one running, swinging figure into the three frames, and sometimes the background."""
    height_px = log_uniform(rng, 22, tallest_px)
    skin = hsv(rng.uniform(12, 32), rng.uniform(0.25, 0.6), rng.uniform(0.35, 0.95))
    shirt, shorts, shoe, sock, frame, hair = (_cloth(rng) for _ in range(6))
    sock_share, foot_rad = rng.uniform(0, 0.45), rng.uniform(0, 2 * np.pi)
    foot = np.array([np.cos(foot_rad), 0.4 * np.sin(foot_rad)]) * 0.08 * height_px  # end on, a shoe is round
    # Angles from straight down: thigh and shin of each leg, arm and forearm of each side, racket.
    angles = np.concatenate([rng.normal(0, 0.45, 4), rng.normal(0, 1.4, 5)])
    swing = rng.normal(0, 1, 9) * log_uniform(rng, 0.02, 0.3)
    run_px = heading(rng) * (1, 0.3) * height_px * log_uniform(rng, 0.003, 0.07)
    hip = rng.uniform(20, PATCH_PX - 20, 2) + rng.uniform(-1, 1, 2) * (0.3 * height_px, 0.5 * height_px)
    if rng.random() < 0.4:  # the feet, which are the fastest part
        hip[1], swing[:4] = rng.uniform(20, PATCH_PX - 20) - 0.45 * height_px, 1.5 * swing[:4]
    blur_px, glints = int(rng.integers(1, 5)), rng.choice(4, 4, p=(0.7, 0.1, 0.1, 0.1))

    def stroke(image: np.ndarray, start: np.ndarray, end: np.ndarray, width: float, colour: np.ndarray) -> None:
        _line(image, start, end, width * height_px, colour)

    for patch, shift, age in zip(patches, shifts_px, (rng.uniform(3, 9), 2, 1, 0), strict=True):
        if age > 2 and rng.random() < 0.6:
            continue
        image, turned = patch.copy(), angles - age * swing
        bones = np.column_stack([np.sin(turned), np.cos(turned)]) * height_px
        waist = hip + shift - age * run_px
        neck = waist - (0, 0.3 * height_px)
        for leg in (0, 2):
            knee = waist + 0.24 * bones[leg]
            ankle = knee + 0.24 * bones[leg + 1]
            stroke(image, knee, ankle, 0.05, skin)
            stroke(image, waist, knee, 0.085, shorts)
            stroke(image, ankle + sock_share * (knee - ankle), ankle, 0.045, sock)
            stroke(image, ankle, ankle + foot, 0.05, shoe)
        stroke(image, waist, neck, 0.17, shirt)
        stroke(image, neck - (0, 0.15 * height_px), neck - (0, 0.14 * height_px), 0.125, hair)
        stroke(image, neck - (0, 0.12 * height_px), neck - (0, 0.09 * height_px), 0.095, skin)
        for arm in (4, 6):
            elbow = neck + 0.19 * bones[arm]
            hand = elbow + 0.18 * bones[arm + 1]
            stroke(image, elbow, hand, 0.035, skin)
            stroke(image, neck, elbow, 0.05, shirt)
            stroke(image, hand, hand, 0.05, skin)
        stroke(image, hand, hand + 0.15 * bones[8], 0.015, frame)
        head_u, head_v = hand + 0.25 * bones[8]
        oval = ((head_u, head_v), (0.13 * height_px, 0.2 * height_px), -float(np.degrees(turned[8])))
        cv2.ellipse(image, oval, frame.tolist(), max(1, round(0.012 * height_px)), cv2.LINE_AA)
        for joint, glint in zip((hand, ankle, hand + 0.15 * bones[8], neck), glints, strict=True):
            if glint:  # a ring, a buckle, a shiny frame
                stroke(image, joint, joint, glint / height_px, np.full(3, 235.0))
        change = cv2.blur(cv2.subtract(image, patch, dtype=cv2.CV_16S), (blur_px, 1))
        cv2.add(patch, change, patch, dtype=cv2.CV_8U)


def draw_bird(rng: np.random.Generator, patches: np.ndarray, shifts_px: np.ndarray) -> None:
    """Half of them fly in a clear sky. A far one is a dark speck that changes its shape, and is slow for a ball."""
    if rng.random() < 0.5:
        sky = hsv(rng.uniform(195, 225), rng.uniform(0, 0.5), rng.uniform(0.7, 1))
        patches[:] = 0.04 * patches + 0.96 * sky
    for _ in range(rng.integers(1, 4)):
        span_px, place, course = log_uniform(rng, 3, 30), rng.uniform(8, PATCH_PX - 8, 2), heading(rng) * (1, 0.4)
        step_px, phase, beat = course * span_px * log_uniform(rng, 0.08, 0.9), rng.uniform(0, 7), rng.uniform(0, 1.6)
        shade = rng.uniform(10, 110) if rng.random() < 0.85 else rng.uniform(200, 255)
        colour, opacity, tilt = shade + rng.normal(0, 4, 3), min(1, span_px / rng.uniform(3, 10)), rng.normal(0, 0.3)
        for patch, shift, age in zip(patches[1:], shifts_px[1:], (2, 1, 0), strict=True):
            image, body, lift = patch.copy(), place + shift - age * step_px, 0.9 * np.sin(phase - age * beat)
            for angle in (tilt + lift, np.pi + tilt - lift):
                _line(image, body, body + span_px / 2 * np.array([np.cos(angle), np.sin(angle)]), span_px / 10, colour)
            _line(image, body - 0.15 * span_px * course, body + 0.15 * span_px * course, span_px / 6, colour)
            cv2.addWeighted(image, opacity, patch, 1 - opacity, 0, patch)


def draw_rain(rng: np.random.Generator, patches: np.ndarray, shifts_px: np.ndarray) -> None:
    """Thin, colourless streaks, all falling one way."""
    fall, colour = np.array([rng.normal(0, 0.2), 1]), np.full(3, rng.uniform(150, 250))
    for place in rng.uniform(0, PATCH_PX, (rng.integers(1, 6), 2)):
        step_px = fall * log_uniform(rng, 6, 90)
        streak_px = step_px * log_uniform(rng, 0.12, 0.7)
        for patch, shift, age in zip(patches[1:], shifts_px[1:], (2, 1, 0), strict=True):
            _line(patch, place + shift - age * step_px, place + shift - age * step_px - streak_px, 1, colour)


def _line(image: np.ndarray, start: np.ndarray, end: np.ndarray, width_px: float, colour: np.ndarray) -> None:
    a, b = ((int(u * 2**SUBPIXEL_BITS), int(v * 2**SUBPIXEL_BITS)) for u, v in (start, end))
    cv2.line(image, a, b, colour.tolist(), max(1, round(width_px)), cv2.LINE_AA, SUBPIXEL_BITS)


def _cloth(rng: np.random.Generator) -> np.ndarray:
    kind = rng.random()
    if kind < 0.35:
        return np.full(3, rng.uniform(190, 255))
    if kind < 0.55:
        return np.full(3, rng.uniform(10, 70))
    hue_deg = rng.uniform(40, 85) if kind < 0.65 else rng.uniform(0, 360)
    return hsv(hue_deg, rng.uniform(0.4, 1), rng.uniform(0.5, 1))
