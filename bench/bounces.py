"""Scores one camera's bounces and landings on real tennis: python bench/bounces.py FOLDER...

Each folder holds video.mp4; config.toml, from ballsight calibrate court; and bounces.csv, whose column `frame` says
within a frame when the ball bounces. Each bounce is then placed on the ground, where the detected paths before and
after it meet in the picture. That uses no physics.

The manual's figures use these model-labelled frames. amateur-doubles: 16.5, 65, 105. broadcast-grass: 16, 68, 110.5,
150.5, 179, 207. corner-feed, with camera.fps = 60: 73. practice-court-level: 36.5, 117.5, 158, 236, 275.
"""

import statistics
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from ballsight.app.options import Options
from ballsight.app.playback import Playback
from ballsight.common.process import set_up_process
from ballsight.common.tables import read_table
from ballsight.geometry.court import BALL_DIAMETER_M
from ballsight.geometry.frame import LEFT
from ballsight.geometry.lens import ray_from_pixel
from ballsight.geometry.rig import Rig
from ballsight.tools.evaluate.scenes import Truth, misses
from ballsight_proto import BallState

LEAD_S, WITHIN_FRAMES, SIDE_LABELS = 0.2, 2.0, 4


class Score(NamedTuple):
    found: int
    false: int
    misses_m: list[float]
    inside_95: list[bool]


def seen_bounces(folder: Path, states: Sequence[BallState], rigs: Sequence[Rig]) -> list[Truth]:
    labels = np.array([(state.frame, *state.ball.pixel) for state in states if state.ball and state.ball.pixel])
    labels = labels[np.hypot(*np.diff(labels[:, 1:], axis=0, prepend=0).T) > 0.5]  # without repeated pictures
    truths = []
    for near in (row["frame"] for row in read_table(folder / "bounces.csv", ("frame",))):
        sides = labels[labels[:, 0] < near][-SIDE_LABELS:], labels[labels[:, 0] >= near][:SIDE_LABELS]
        frames = np.linspace(-1, 1, 81)
        before, after = (polynomial.polyval(frames, polynomial.polyfit(s[:, 0] - near, s[:, 1:], 2)) for s in sides)
        meeting = np.hypot(*(before - after)).argmin()
        frame, rig = near + frames[meeting], rigs[round(near)]
        ray = rig.eye_from_court[LEFT].T @ (*ray_from_pixel(rig.lenses[LEFT], *(before + after)[:, meeting] / 2), 1)
        x_m, y_m, _ = rig.centres_m[LEFT] + ray * (BALL_DIAMETER_M / 2 - rig.centres_m[LEFT][2]) / ray[2]
        t_ns = np.interp(frame, [state.frame for state in states], [state.t_capture_ns for state in states])
        truths.append(Truth("landing", t_ns / 1e9, (x_m, y_m)))
    return truths


def score(truths: list[Truth], states: Sequence[BallState]) -> Score:
    frame_s = np.median(np.diff([state.t_capture_ns for state in states])) / 1e9
    times_s = {event.t_ns / 1e9 for state in states for event in state.events if event.kind == "bounce"}
    found = sum(any(abs(t_s - truth.t_s) <= WITHIN_FRAMES * frame_s for t_s in times_s) for truth in truths)
    landings = misses([(truths, states)], "landing", LEAD_S)
    inside = [one.mahalanobis_squared < 5.991 for one in landings if one.mahalanobis_squared is not None]
    return Score(found, len(times_s) - found, [one.distance_m for one in landings], inside)


def row(name: str, score: Score) -> str:
    counts = f"{score.found} of {len(score.misses_m)} | {score.false}"
    inside = f"{sum(score.inside_95)} of {len(score.inside_95)}"
    return f"| {name} | {counts} | {statistics.median(score.misses_m):.2f} | {inside} |"


def main(folders: Sequence[Path]) -> None:
    print(f"| Clip | Bounces found | False | Landing {LEAD_S} s ahead (m) | Inside 95 % |\n|---|---|---|---|---|")
    total = Score(0, 0, [], [])
    for folder in folders:
        options = Options(config=folder / "config.toml", device="cpu")
        with closing(Playback(str(folder / "video.mp4"), options.settings_for(), options)) as playback:
            states, rigs = zip(*((state, playback.pipeline.rig) for _, state in playback), strict=True)
        print(row(folder.name, one := score(seen_bounces(folder, states, rigs), states)), flush=True)
        total = Score(*(a + b for a, b in zip(total, one, strict=True)))
    print(row("All", total))


if __name__ == "__main__":
    set_up_process()
    main([Path(name) for name in sys.argv[1:]])
