"""Scores the whole tracker on every data set, and compares the scores with bench/baseline.json.

DATA holds clips/, scenes/, scenes-hard/, stereo/ (real throws) and backgrounds/ (no tennis ball). DAYS holds one
rendered scene for each kind of day. The exit status is 1 if any score is worse than its baseline.

The baseline holds the scores of commit 1919ba4. Its days were rendered with `--first 8 --seed 7 --shots 12`: ordinary
(with `--side`) and riding from rallies, and the others with `--flights feeds`.
"""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ballsight.cli.main import main as ballsight
from ballsight.common.errors import REFUSED
from ballsight.common.quantiles import quantile
from ballsight.common.tables import read_table
from ballsight.tools.evaluate.clips import CONFIRMING_FRAMES, Tally, read_labels
from ballsight.tools.evaluate.scenes import read_shots, summarise
from ballsight_proto import BallState

BASELINE = Path(__file__).with_name("baseline.json")
DIGITS = 3
HIGHER_IS_BETTER = ("precision", "recall", "worst_recall", "answered", "tracked")
TRACKED_M, THROW_LEAD_S = 0.2, 0.25

Runs = Sequence[tuple[Path, list[BallState]]]  # each folder, with its states
Scores = dict[str, float]


def score_clips(runs: Runs) -> Scores:
    pooled, recalls = Tally(), []
    for folder, states in runs:
        pooled.add(labels := read_labels(folder / "labels.csv"), states)
        recalls.append(Tally().add(labels, states).summary()["recall"])
    scores = {name: value for name, value in pooled.summary().items() if name != "f1"}
    return scores | {"worst_recall": min(recall for recall in recalls if recall is not None)}


def score_scenes(runs: Runs) -> Scores:
    summary = summarise([(read_shots(folder / "shots.csv"), states) for folder, states in runs])
    errors = ("landing_hit+0.2s_m", "landing_hit+0.4s_m", "landing_0.3s_m", "intercept_0.3s_m")
    scores = {f"{name}.{share}": value for name in errors for share, value in summary[name].items()}
    return scores | {name: summary.get(name) or 0.0 for name in ("answered", "confidently_wrong", "inside_95")}


def score_throws(runs: Runs) -> Scores:
    """The share of labelled frames tracked within 0.2 m, and the miss at the last labelled place, 0.25 s ahead."""
    tracked, misses_m = [], []
    for folder, states in runs:
        rows = [(row["t"], (row["x"], row["y"], row["z"])) for row in read_table(folder / "throw.csv", tuple("txyz"))]
        for t_s, place_m in rows[CONFIRMING_FRAMES:]:
            ball = _nearest(states, t_s).ball
            tracked.append(bool(ball and math.dist(ball.position, place_m) < TRACKED_M))
        t_s, place_m = rows[-1]
        ball = _nearest(states, t_s - THROW_LEAD_S).ball
        misses_m.append(math.dist(ball.intercept.position[1:], place_m[1:]) if ball and ball.intercept else math.inf)
    errors_m = {"intercept_0.25s_m.median": quantile(misses_m, 0.5), "intercept_0.25s_m.worst": max(misses_m)}
    return {"tracked": sum(tracked) / len(tracked)} | errors_m


def _nearest(states: list[BallState], t_s: float) -> BallState:
    return min(states, key=lambda state: abs(state.t_capture_ns / 1e9 - t_s))


def count_tracks(runs: Runs) -> Scores:
    balls = {(folder, ball.id) for folder, states in runs for s in states for ball in (s.ball, *s.others) if ball}
    return {"false_tracks": len(balls)}


class Group(NamedTuple):
    name: str
    folders: list[Path]
    score: Callable[[Runs], Scores]
    video: str = "video.mp4"
    search: str = "windows"


def groups(data: Path, days: Path) -> Iterator[Group]:
    def holding(pattern: str, root: Path = data) -> list[Path]:
        return sorted(path.parent for path in root.glob(pattern))

    yield Group("clips-windows", holding("clips/*/labels.csv"), score_clips)
    yield Group("clips-full", holding("clips/*/labels.csv"), score_clips, search="full")
    yield Group("backgrounds", holding("backgrounds/*/video.mp4") + holding("stereo/conveyor/video.mp4"), count_tracks)
    yield Group("scenes", holding("scenes/*/shots.csv"), score_scenes)
    yield Group("scenes-hard", holding("scenes-hard/*/shots.csv"), score_scenes)
    yield Group("throws", holding("stereo/*/throw.csv"), score_throws, "tinted.mp4")
    yield Group("throws-grey", holding("stereo/*/throw.csv"), score_throws)
    for day in holding("*/shots.csv", days):
        yield Group(f"day-{day.name}", [day], score_scenes)


def track(group: Group, folder: Path, kept: Path) -> list[BallState]:
    lines = kept / f"{group.name}.{folder.name}.jsonl"
    arguments = ["track", folder / group.video, "--device", "cpu", "--search", group.search, "--out", lines]
    for flag, name in (("--config", "config.toml"), ("--poses", "poses.jsonl")):
        arguments += [flag, folder / name] * (folder / name).exists()
    if not lines.exists() and (status := ballsight(list(map(str, arguments)))):
        return [] if status == REFUSED else sys.exit(status)  # a refusal scores as no answer; an interruption must not
    return [BallState.model_validate_json(line) for line in lines.read_text().splitlines()]


def loss(name: str, value: float | None) -> float:
    """Lower is better. None stands for no answer."""
    if value is None:
        return math.inf
    if name == "inside_95":
        return round(abs(value - 0.95), DIGITS)
    return -value if name in HIGHER_IS_BETTER else value


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("days", type=Path, metavar="DAYS")
    parser.add_argument("--only", nargs="+", default=[""], metavar="PREFIX", help="of the groups to score")
    parser.add_argument("--states", type=Path, metavar="FOLDER", help="keep the states here, and reuse any that are")
    parser.add_argument("--write", action="store_true", help="make these scores the baseline")
    options = parser.parse_args()
    baseline, worse = json.loads(BASELINE.read_text()), 0
    with tempfile.TemporaryDirectory() as scratch:
        (kept := options.states or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for group in groups(options.data, options.days):
            if not group.name.startswith(tuple(options.only)):
                continue
            if not group.folders:
                sys.exit(f"{options.data} has nothing for {group.name}")
            scores = group.score([(folder, track(group, folder, kept)) for folder in group.folders])
            scores = {
                name: None if value in (None, math.inf) else round(value, DIGITS) for name, value in scores.items()
            }
            for name, value in scores.items():
                before = baseline.get(group.name, scores).get(name, value)
                verdict = "WORSE" if loss(name, value) > loss(name, before) else "better" * (value != before)
                print(f"{group.name:17s}{name:28s}{before!s:>8s} -> {value!s:8s}{verdict}", flush=True)
                worse += verdict == "WORSE"
            baseline[group.name] = scores
    if options.write:
        BASELINE.write_text(json.dumps(baseline, indent=1) + "\n")
    print(f"{worse} scores are worse than the baseline.")
    return int(worse > 0 and not options.write)


if __name__ == "__main__":
    sys.exit(main())
