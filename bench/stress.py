"""Prediction errors in simulated hard cases, through the whole pipeline: python bench/stress.py [SEEDS]"""

import sys
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ballsight.assembly import assemble
from ballsight.cli import set_up_process
from ballsight.evaluate.scenes import summarise, truths_of
from ballsight.settings import Settings
from ballsight.sim import hardships
from ballsight.sim.rally import LOB, SERVE, Rally, drives
from ballsight.sim.source import SimSource

CASES: dict[str, Callable[[int], Rally]] = {
    "drives": drives,
    "0.2 s occlusion": lambda seed: hardships.occluded(drives(seed)),
    "one eye blocked for 0.3 s": lambda seed: hardships.occluded(drives(seed), 0.3, eyes=(0,)),
    "10 % dropped frames": lambda seed: hardships.dropping(drives(seed)),
    "a corrupt frame in each shot": lambda seed: hardships.corrupted(drives(seed)),
    "20 resting balls, a second flying": lambda seed: hardships.crowded(drives(seed)),
    "0.5 px of disparity drift": lambda seed: replace(drives(seed), disparity_offset_px=0.5),
    "serves at 50 m/s": lambda seed: drives(seed, stroke=SERVE),
    "lobs that leave the picture": lambda seed: drives(seed, stroke=LOB),
}


def main(seeds: int) -> None:
    print("| Case | Shots that kept one id | Landing (m) | Intercept (m) | Inside 95 % |\n|---|---|---|---|---|")
    for name, make in CASES.items():
        scenes, kept = [], []
        for seed in range(100, 100 + seeds):
            source = SimSource(rally := make(seed))
            pipeline = assemble(source, Settings(camera=source.camera), "cpu", None, real_time=False)
            states = [pipeline.step(frame) for frame in iter(source.read, None)]
            scenes.append((truths_of(rally, 2.0), states))
            kept += [len(ids := hardships.ids_in_play(states, shot)) == 1 and None not in ids for shot in rally.shots]
        scores = summarise(scenes)
        cells = ["{median:.3f} / {p90:.3f}".format(**scores[f"{kind}_0.3s_m"]) for kind in ("landing", "intercept")]
        print(
            f"| {name} | {np.sum(kept)} of {len(kept)} | {' | '.join(cells)} | {scores['inside_95']:.2f} |", flush=True
        )


if __name__ == "__main__":
    set_up_process()
    main(int(sys.argv[1]) if sys.argv[1:] else 4)
