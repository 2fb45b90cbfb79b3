"""Training patches from a user's YOLO-format data set: their real flights, and drawn ones over their pictures."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from ballsight.camera.images import SUFFIXES, load_image
from ballsight.common.errors import InputError
from ballsight.tools.label.descriptions import read_layout
from ballsight.tools.label.yolo_format import context_paths, read_boxes
from ballsight.tools.train.backdrops import PATCH_PX
from ballsight.tools.train.corpus import Corpus, cut_out, moving_places, read_still
from ballsight.tools.train.patches import BATCH, MAX_BALLS, NO_BALL, draw_batch

MAX_STILLS, MAX_MOMENTS = 200, 2500  # bound the memory; a larger set is sampled evenly
CUT_PX = 128
CLUTTER_CUTS = 2  # for each frame, from where something else moves
SET_ASIDE = {"val", "valid", "validation", "test"}


@dataclass(frozen=True)
class OwnCourt:
    corpus: Corpus
    cuts: list[tuple[np.ndarray, np.ndarray]]  # four stacked images, and rows of u, v, diameter

    def draw(self, seed: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Half is drawn, so that the network keeps the balls and decoys that this court did not show."""
        patches, balls = draw_batch(self.corpus, seed)
        rng = np.random.default_rng((*seed, 1))
        for index in range(BATCH // 2 if self.cuts else 0):
            images, boxes = self.cuts[rng.integers(len(self.cuts))]
            left, top = rng.integers(CUT_PX - PATCH_PX + 1, size=2)
            gain = rng.uniform(0.8, 1.15) * rng.uniform(0.95, 1.05, 3)
            patches[index] = np.clip(images[:, top : top + PATCH_PX, left : left + PATCH_PX] * gain, 0, 255)
            balls[index] = NO_BALL
            for ball, (u_px, v_px, diameter_px) in zip(balls[index], boxes, strict=False):
                ball[:] = u_px - left, v_px - top, diameter_px, diameter_px, 1  # the streak is not labelled
        return patches, balls


def training_images(folder: Path) -> list[Path]:
    def wanted(path: Path) -> bool:
        parts = path.relative_to(folder).parts
        aside = any(part.lower() in SET_ASIDE or part == "context" or part.startswith(".") for part in parts)
        return path.suffix.lower() in SUFFIXES and not aside

    if not (images := sorted(filter(wanted, folder.rglob("*")))):
        raise InputError(
            f"{folder} holds no training images: give a YOLO-format data set, such as ballsight label writes"
        )
    return images


def load_own_court(folder: Path) -> OwnCourt:
    images, layout, rng = training_images(folder), read_layout(folder), np.random.default_rng(0)
    stills = [read_still(path, layout) for path in _evenly(images, MAX_STILLS)]
    moments = [path for path in images if all(earlier.exists() for earlier in context_paths(path))]
    cuts = []
    for path in tqdm(_evenly(moments, MAX_MOMENTS), "reading", leave=False, disable=None):
        stack = [load_image(one) for one in (*context_paths(path), path)]
        if len({image.shape for image in stack}) > 1:
            raise InputError(f"{path} is not the size of its context images: resize all four, or remove them")
        boxes = read_boxes(path, stack[0].shape[1], stack[0].shape[0], layout) - (0.5, 0.5, 0)
        for centre in [*boxes[:, :2], *moving_places(rng, stack[3], stack[1], CLUTTER_CUTS)]:
            corner = np.round(centre) - CUT_PX // 2
            middle = tuple((corner + (CUT_PX - 1) / 2).clip(0, np.array(stack[0].shape[1::-1]) - 1.5))
            near = boxes - (*(np.array(middle) - (CUT_PX - 1) / 2), 0)
            near = near[(np.abs(near[:, :2] - CUT_PX / 2) < CUT_PX / 2 + near[:, 2:]).all(axis=1)]
            if len(near) <= MAX_BALLS:
                cuts.append((np.stack([cv2.getRectSubPix(image, (CUT_PX, CUT_PX), middle) for image in stack]), near))
    if not any(len(still.balls_px) for still in stills):
        raise InputError(f"{folder} has no labelled ball: put a .txt for each image under labels/, as YOLO does")
    return OwnCourt(Corpus([], stills, [ball for still in stills for ball in cut_out(still)]), cuts)


def _evenly(paths: list[Path], most: int) -> list[Path]:
    return paths[:: max(1, -(-len(paths) // most))]
