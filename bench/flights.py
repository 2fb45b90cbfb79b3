"""Checks the flight model and filter on measured flights: python bench/flights.py flights.csv

The file has the columns flight, t, x, y, z, in the court frame, through the first bounce. Each flight is smoothed,
filmed by the simulator's camera as noisy centres, and tracked, eight flights to a run.
"""

import csv
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.polynomial import polynomial

from ballsight.config.settings import CameraSettings, InterceptSettings, Settings
from ballsight.geometry.rig import Rig
from ballsight.sim.filming import POSE, sim_calibration
from ballsight.sim.ideal import track_ideally
from ballsight.sim.physics import RADIUS_M, TICK_S, Trajectory
from ballsight.sim.rally import PAUSE_S, Rally
from ballsight.tools.evaluate.scenes import summarise, truths_of

FLIGHTS_A_RUN = 8
PLANE_X_M = 4.0
SETTINGS = Settings(camera=CameraSettings(**POSE), intercept=InterceptSettings(plane_x=PLANE_X_M))
RIG = Rig.from_settings(sim_calibration(), SETTINGS.camera)


def smooth(samples: np.ndarray, t_start_s: float) -> Trajectory:
    """A quartic until the bounce and a quadratic after it: the samples scatter by centimetres, and balls do not."""
    t_s, positions_m = samples[:, 0], samples[:, 1:]
    lowest = int(np.argmin(np.where(t_s > t_s[-1] / 3, positions_m[:, 2], np.inf)))
    before = polynomial.polyfit(t_s[: lowest - 1], positions_m[: lowest - 1], 4)
    after = polynomial.polyfit(t_s[lowest + 2 :], positions_m[lowest + 2 :], 2)
    bounce_s = min(
        polynomial.polyroots(before[:, 2] - RADIUS_M * np.eye(5)[0]), key=lambda t: abs(t - t_s[lowest])
    ).real
    contact_m, ticks_s = polynomial.polyval(bounce_s, before), np.arange(0, t_s[-1], TICK_S)
    rising_m = polynomial.polyval(ticks_s, after).T - polynomial.polyval(bounce_s, after) + contact_m
    path_m = np.where(ticks_s[:, None] < bounce_s, polynomial.polyval(ticks_s, before).T, rising_m)
    return Trajectory(t_start_s, path_m, ((t_start_s + bounce_s, contact_m),))


def rallies(path: Path, count: int = FLIGHTS_A_RUN) -> Iterator[Rally]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        groups = itertools.groupby(csv.DictReader(file), lambda row: row["flight"])
        flights = [np.array([[float(row[name]) for name in "txyz"] for row in rows]) for _, rows in groups]
    for first in range(0, len(flights), count):
        shots: list[Trajectory] = []
        for samples in flights[first : first + count]:
            shots.append(smooth(samples, (shots[-1].t_end_s if shots else 0) + PAUSE_S))
        yield Rally(first, tuple(shots))


def main(path: Path) -> None:
    runs = list(rallies(path))
    scenes = [(truths_of(rally, PLANE_X_M), list(track_ideally(rally, RIG, SETTINGS))) for rally in runs]
    print(f"{sum(len(rally.shots) for rally in runs)} flights")
    for name, score in summarise(scenes).items():
        print(name, "{median:.3f} / {p90:.3f}".format(**score) if isinstance(score, dict) else f"{score:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
