"""The example C++ controller against the live service, on a camera that rides its simulated base.

    python bench/rally.py build/controller [--shots 100] [--resolution HD720] [--animation FILE.gif]

A shot is met if the racket passes the hitting plane within 10 cm and 20 ms of the ball.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ballsight.sim.rally import Rally, drives
from ballsight_proto import BallState, Subscriber

PLANE_X_M, BASE_X_M, REACHABLE_Z_M = 1.5, 1.0, (0.2, 2.0)  # as in the controller
FPS = 60
SETTINGS = """[camera]
position = [-0.3, 0.0, 1.4]
resolution = "{resolution}"
capture_delay_ms = 40

[base]
pose_endpoint = "ipc://{folder}/poses"
"""


def reachable(rally: Rally) -> list[tuple[float, np.ndarray]]:
    crossings = filter(None, (shot.crossing(PLANE_X_M) for shot in rally.shots))
    return [(t_s, place_m) for t_s, place_m in crossings if REACHABLE_Z_M[0] <= place_m[2] <= REACHABLE_Z_M[1]]


def play(controller: str, seed: int, rally: Rally, resolution: str) -> tuple[np.ndarray, list[BallState]]:
    """The controller's ticks, with time in the rally's seconds; and the service's states."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as ticks:
        (config := Path(folder, "robot.toml")).write_text(SETTINGS.format(resolution=resolution, folder=folder))
        endpoint, states = f"ipc://{folder}/states", list[BallState]()
        run = ["run", f"sim:{seed}:{len(rally.shots)}", "--config", str(config), "--endpoint", endpoint]
        service = subprocess.Popen([sys.executable, "-m", "ballsight", *run])
        robot = subprocess.Popen([controller, endpoint, f"ipc://{folder}/poses"], stdout=ticks)
        try:
            with Subscriber(endpoint) as subscriber:
                while service.poll() is None and not (states and (states[-1].frame or 0) > FPS * rally.duration_s):
                    time.sleep(0.04)
                    states += [state for state in [subscriber.receive(1)] if state and state.frame]
        finally:
            for process in (robot, service):
                process.terminate()
                process.wait()
        ticks.seek(0)
        rows = np.loadtxt(ticks.readlines()[:-1], delimiter=",")
    rows[:, 0] = (rows[:, 0] - states[0].t_capture_ns) / 1e9 + states[0].frame / FPS
    return rows, states


def misses(ticks: np.ndarray, rally: Rally) -> np.ndarray:
    """Metres and seconds, for each reachable shot, by the swing nearest to it in time."""
    swings = ticks[1:][(ticks[:-1, 2] < PLANE_X_M) & (ticks[1:, 2] >= PLANE_X_M)]
    found = []
    for t_s, place_m in reachable(rally):
        swing = min(swings, key=lambda row: abs(row[0] - t_s), default=np.full(5, np.inf))
        found.append((math.dist(swing[3:], place_m[1:]), abs(swing[0] - t_s)))
    return np.array(found)


def animate(ticks: np.ndarray, states: list[BallState], rally: Rally, path: Path) -> None:
    from matplotlib.animation import PillowWriter
    from matplotlib.figure import Figure

    figure, writer = Figure(figsize=(7, 3.6), layout="constrained"), PillowWriter(20)
    with writer.saving(figure, path, dpi=90):
        for t_s in np.arange(rally.shots[1].t_start_s, rally.shots[min(4, len(rally.shots) - 1)].t_end_s, 0.05):
            _, base_y_m, *racket_m = ticks[np.searchsorted(ticks[:, 0], t_s)]
            ball = [state for state in states if state.frame / FPS < t_s - 0.04][-1].ball
            figure.clear()
            for axes, axis, limits in zip(figure.subplots(2, sharex=True), (1, 2), ((-2.5, 2.5), (0, 3)), strict=True):
                base_m = (base_y_m, 0.2)[axis - 1]
                axes.plot([11.885] * 2, (limits, (0, 0.95))[axis - 1], color="grey")
                axes.plot([BASE_X_M], [base_m], "s", color="k", markersize=12, label="base")
                axes.plot(
                    [BASE_X_M, racket_m[0]], [base_m, racket_m[axis]], "-o", color="C3", markevery=[1], label="racket"
                )
                if ball and ball.path:
                    knots = map(ball.state_at, range(ball.path[0].t_ns, ball.path[-1].t_ns, 10**7))
                    axes.plot(*np.array([knot.position for knot in knots]).reshape(-1, 3).T[[0, axis]], color="C0")
                axes.plot([], [], color="C0", label="predicted")
                flying_m = np.array([p for shot in rally.shots if (p := shot.at(t_s)) is not None]).reshape(-1, 3)
                axes.plot(*flying_m.T[[0, axis]], "o", color="yellowgreen", markeredgecolor="k", label="true ball")
                axes.set(xlim=(0, 24), ylim=limits, ylabel=f"{'xyz'[axis]} (m)")
            axes.set_xlabel("x (m)")
            figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
            writer.grab_frame()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("controller")
    parser.add_argument("--shots", type=int, default=100, help="reachable ones")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--resolution", default="HD720")
    parser.add_argument("--animation", type=Path)
    options = parser.parse_args()
    rallies = (drives(options.seed, count) for count in range(options.shots, 1000))
    rally = next(rally for rally in rallies if len(reachable(rally)) == options.shots)
    ticks, states = play(options.controller, options.seed, rally, options.resolution)
    off_m, off_s = misses(ticks, rally).T
    print(f"met {((off_m <= 0.1) & (off_s <= 0.02)).sum()} of {options.shots} reachable shots, of {len(rally.shots)}")
    print(f"median {100 * np.median(off_m):.1f} cm and {1e3 * np.median(off_s):.1f} ms")
    print(f"{states[-1].health.frames_dropped} of {states[-1].frame} frames dropped")
    if options.animation:
        animate(ticks, states, rally, options.animation)
