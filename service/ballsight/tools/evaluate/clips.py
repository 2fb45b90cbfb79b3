"""Scores the ball in play against labelled pixels."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ballsight.common.errors import InputError
from ballsight.common.quantiles import quantile
from ballsight.common.tables import read_table
from ballsight_proto import BallState

TOLERANCE_PX = 8.0  # or the ball's diameter, if that is more
CONFIRMING_FRAMES = 3  # unscored at the start of each appearance
NEW_APPEARANCE_FRAMES = 8


class Label(NamedTuple):
    frame: int
    pixel: tuple[float, float] | None
    diameter_px: float


def read_labels(path: Path) -> list[Label]:
    labels: dict[int, Label] = {}
    for row in read_table(path, ("frame", "visible", "x", "y", "diameter"), ("x", "y", "diameter")):
        frame, where = int(row["frame"]), f"{path}, line {row['line']:.0f}"
        if frame != row["frame"] or frame < 0 or frame in labels:
            raise InputError(f"{where}: frame is {row['frame']:g}; give each frame once, as a whole number from 0")
        if row["visible"] not in (0, 1) or (row["visible"] and math.isnan(row["x"] + row["y"])):
            raise InputError(f"{where}: visible must be 0, or 1 with x and y; correct the row")
        diameter_px = 0.0 if math.isnan(row["diameter"]) else row["diameter"]
        labels[frame] = Label(frame, (row["x"], row["y"]) if row["visible"] else None, diameter_px)
    return sorted(labels.values())


def read_tracknet_labels(path: Path, images: Sequence[Path]) -> list[Label]:
    """By the images' names. Visibility 1 is easy and 2 hard; 3 is a hidden ball, which is not scored."""
    frames, labels = {image.name.lower(): frame for frame, image in enumerate(images)}, {}
    place = "x-coordinate", "y-coordinate"
    for row in read_table(path, ("visibility", *place), place, words=("file name",)):
        frame, where, seen = (
            frames.get(row["file name"]),
            f"{path}, line {row['line']:.0f}",
            row["visibility"] in (1, 2),
        )
        if frame is None or frame in labels:
            raise InputError(
                f"{where}: the file name {row['file name']!r:.60} must be that of an image beside it, once"
            )
        if row["visibility"] not in range(4) or (seen and math.isnan(row[place[0]] + row[place[1]])):
            raise InputError(f"{where}: visibility must be 0 or 3, or 1 or 2 with a place; correct the row")
        if row["visibility"] < 3:
            labels[frame] = Label(frame, (row[place[0]], row[place[1]]) if seen else None, 0.0)
    if not labels:
        raise InputError(f"{path} has only hidden balls, which are not scored: label some frames")
    return sorted(labels.values())


@dataclass
class Tally:
    balls: int = 0
    reports: int = 0
    empty_frames: int = 0
    false_balls: int = 0
    errors_px: list[float] = field(default_factory=list)  # of the reports that were right

    def add(self, labels: Sequence[Label], states: Sequence[BallState], only: Container[int] | None = None) -> Tally:
        """`only` names the frames to count."""
        balls = {state.frame: state.ball for state in states}
        ball_free = not any(label.pixel for label in labels)
        appeared, last_visible = 0, -math.inf
        for label in labels:
            ball = balls.get(label.frame)
            pixel = ball.pixel if ball else None
            counted = only is None or label.frame in only
            if not label.pixel:
                if not counted:
                    continue
                self.empty_frames += 1
                self.reports += bool(pixel)
                self.false_balls += bool(ball if ball_free else pixel)  # a real ball may coast; there, none is real
                continue
            if label.frame > last_visible + NEW_APPEARANCE_FRAMES:
                appeared = label.frame
            last_visible = label.frame
            if counted and label.frame - appeared >= CONFIRMING_FRAMES:
                self.balls += 1
                self.reports += bool(pixel)
                if pixel and (error_px := math.dist(pixel, label.pixel)) <= max(TOLERANCE_PX, label.diameter_px):
                    self.errors_px.append(error_px)
        return self

    def summary(self) -> dict[str, float | None]:
        right = len(self.errors_px)
        return {
            "precision": right / self.reports if self.reports else None,
            "recall": right / self.balls if self.balls else None,
            "f1": 2 * right / (self.reports + self.balls) if self.balls else None,
            "centre_error_px": quantile(self.errors_px, 0.5) if right else None,
            "false_alarm_rate": self.false_balls / self.empty_frames if self.empty_frames else None,
        }
