"""What lies behind the balls of a training patch: real video, or a photograph or court under a shaky camera."""

import cv2
import numpy as np

from ballsight.tools.train.corpus import BACKGROUND_EVERY, Corpus, Pyramid

PATCH_PX = 96
CANVAS_PX = 160
SURFACES_BGR = (
    (160, 100, 55), (110, 130, 90), (80, 90, 195), (85, 160, 150), (60, 115, 70), (55, 65, 20),
    (205, 200, 200), (235, 205, 170), (25, 25, 25), (120, 110, 115), (130, 175, 190), (240, 240, 240),
)  # fmt: skip


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def heading(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle)])


def backdrop(rng: np.random.Generator, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Four uint8 patches (slow background, then three frames, oldest first) and each one's camera shift."""
    shifts_px, trembles = np.zeros((4, 2)), False
    if rng.random() < 0.3:
        pan = heading(rng) * log_uniform(rng, 0.1, 14)
        shifts_px[:3] = np.outer([rng.uniform(2, 5), 2, 1], pan) + rng.normal(0, 0.2, (3, 2)) * np.hypot(*pan)
        if rng.random() < 0.4:  # what is left once the service has aligned the frames
            shifts_px[:3] = rng.normal(0, 0.5, (3, 2)) * ((3,), (1,), (1,))
    elif trembles := rng.random() < 0.25:
        shifts_px[:3] = rng.normal(0, log_uniform(rng, 0.1, 1.5), (3, 2))
    kind = rng.random()
    if kind < 0.12 and corpus.false_alarms:
        return _false_alarm(rng, corpus), np.zeros((4, 2))
    if kind < 0.45 and corpus.videos:
        images, centre = _video(rng, corpus)
    elif kind < 0.75:
        images, centre = _still(rng, corpus)
    else:
        images, centre = [[draw_court(rng, corpus)]] * 4, np.full(2, CANVAS_PX / 2)
    level = min(len(images[0]) - 1, int(rng.choice(3, p=(0.5, 0.3, 0.2))))
    view = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 8), log_uniform(rng, 0.75, 1.4))
    if rng.random() < 0.3:  # unresampled pixels keep the source's own noise and blocking
        view = np.eye(2, 3)
    origin = np.round(PATCH_PX / 2 + rng.uniform(-28, 28, 2) - view[:, :2] @ centre / 2**level)
    patches = np.empty((4, PATCH_PX, PATCH_PX, 3), np.uint8)
    for patch, image, shift in zip(patches, images, shifts_px, strict=True):
        view[:, 2] = origin + shift
        cv2.warpAffine(image[level], view, (PATCH_PX, PATCH_PX), patch, borderMode=cv2.BORDER_REFLECT)
    if shifts_px.any() and not trembles and rng.random() < 0.6:  # a moving camera smears the slow background
        patches[0] = cv2.blur(patches[0], (int(rng.integers(1, 24)), int(rng.integers(1, 12))))
    if rng.random() < 0.35:  # other hues, so that shirts and cars come in yellow too
        patches = np.ascontiguousarray(patches[..., rng.permutation(3)])
    return patches, shifts_px


def _false_alarm(rng: np.random.Generator, corpus: Corpus) -> np.ndarray:
    """The very pixels that fooled an earlier network."""
    alarms = corpus.false_alarms[int(rng.integers(len(corpus.false_alarms)))]
    images, centre = alarms[rng.integers(len(alarms))]
    corner = 2 * np.round((centre + rng.uniform(-24, 24, 2)) / 2)
    return np.stack([cv2.getRectSubPix(image, (PATCH_PX, PATCH_PX), tuple(corner - 0.5)) for image in images])


def _video(rng: np.random.Generator, corpus: Corpus) -> tuple[list[Pyramid], np.ndarray]:
    video = corpus.videos[rng.integers(len(corpus.videos))]
    now, u, v = video.motion[rng.integers(len(video.motion))]
    stride = min(now // 2, int(rng.choice((1, 1, 1, 2, 3))))
    frames = [video.frames[now - age * stride] for age in (2, 1, 0)]
    return [video.backgrounds[now // BACKGROUND_EVERY], *frames], np.array([u, v], float)


def _still(rng: np.random.Generator, corpus: Corpus) -> tuple[list[Pyramid], np.ndarray]:
    still = corpus.stills[rng.integers(len(corpus.stills))]
    centre = rng.random(2) * still.image[0].shape[1::-1]
    if len(still.balls_px) and rng.random() < 0.4:  # real resting balls, which must not fire
        centre = still.balls_px[rng.integers(len(still.balls_px)), :2]
    return [still.image] * 4, centre


def texture(rng: np.random.Generator, corpus: Corpus, side_px: int) -> np.ndarray:
    """A random square of a photograph that shows no ball, if there is one."""
    stills = [still for still in corpus.stills if not len(still.balls_px)] or corpus.stills
    levels = stills[rng.integers(len(stills))].image
    image = levels[rng.integers(len(levels))]
    return cv2.getRectSubPix(image, (side_px, side_px), tuple(rng.uniform(0.2, 0.8, 2) * image.shape[1::-1]))


def draw_court(rng: np.random.Generator, corpus: Corpus) -> np.ndarray:
    def surface() -> list[float]:
        colour = np.array(SURFACES_BGR[rng.integers(len(SURFACES_BGR))]) * rng.uniform(0.7, 1.15)
        return list(np.clip(colour + rng.normal(0, 8, 3), 0, 255))

    def line(colour: list[float], width_px: int) -> None:
        middle, along = rng.uniform(0, CANVAS_PX, 2), heading(rng) * (1, rng.choice((0.1, 1))) * 400
        ends = [(int(u), int(v)) for u, v in (middle - along, middle + along)]
        cv2.line(canvas, ends[0], ends[1], colour, width_px, cv2.LINE_AA)

    canvas = np.empty((CANVAS_PX, CANVAS_PX, 3), np.uint8)
    cv2.rectangle(canvas, (0, 0), (CANVAS_PX, CANVAS_PX), surface(), -1)
    for _ in range(rng.integers(3)):
        line(surface(), int(rng.integers(20, 90)))
    white = [rng.uniform(170, 255)] * 3
    for _ in range(rng.integers(5)):
        line(white if rng.random() < 0.8 else surface(), int(log_uniform(rng, 1, 9)))
    if rng.random() < 0.25:
        word = "".join(chr(letter) for letter in rng.integers(48, 91, 8))
        corner = (int(rng.integers(60)), int(rng.integers(40, 130)))
        colour = white if rng.random() < 0.6 else [60.0, 230.0, 220.0]
        cv2.putText(canvas, word, corner, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.3, 1.2), colour, 2, cv2.LINE_AA)
    if rng.random() < 0.2:  # the net
        top, mesh = rng.integers(20, 110), rng.integers(2, 7)
        canvas[top::mesh] //= 2
        canvas[top:, ::mesh] //= 2
        canvas[top - rng.integers(1, 6) : top] = white
    grain = log_uniform(rng, 0.02, 0.4)
    return cv2.addWeighted(canvas, 1 - grain / 2, texture(rng, corpus, CANVAS_PX), grain, -50 * grain)
