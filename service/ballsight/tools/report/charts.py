"""A session's charts, each as SVG."""

import io
import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ballsight.common.quantiles import quantile
from ballsight.geometry import court
from ballsight.tools.evaluate.scenes import AXES, CHI_SQUARED_95
from ballsight.tools.report.session import Session
from ballsight.tools.report.shots import LEADS_S, ScoredShot

TIME_BINS = 300
COLOURS = {"landing": "#c2482f", "intercept": "#7b3fb5"}


def _sheet() -> Figure:
    return Figure(figsize=(5, 3.2), layout="constrained")


def _svg(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="svg")
    return file.getvalue()


def _against_time_to_go(label: str) -> tuple[Figure, Axes]:
    axes = (figure := _sheet()).subplots()
    axes.set(xlabel="time to go (s)", ylabel=label, xlim=(LEADS_S[-1], 0))
    axes.grid(alpha=0.3)
    return figure, axes


def errors(shots: Sequence[ScoredShot]) -> bytes:
    figure, axes = _against_time_to_go("error (m)")
    for kind in AXES:
        columns = list(zip(*(shot.by_lead[kind] for shot in shots if kind in shot.by_lead), strict=True))
        for share, name, style in ((0.5, "median", "-"), (0.9, "90th percentile", "--")):
            values = [quantile([miss.distance_m for miss in column], share) for column in columns]
            axes.plot(LEADS_S[: len(values)], values, style, color=COLOURS[kind], label=f"{kind}, {name}")
    axes.set(yscale="log", ylim=(0.002, 10))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.legend(fontsize=8)
    return _svg(figure)


def honesty(shots: Sequence[ScoredShot]) -> bytes:
    figure, axes = _against_time_to_go("inside the stated 95 % ellipse (%)")
    for kind in AXES:
        shares = []
        for column in zip(*(shot.by_lead[kind] for shot in shots if kind in shot.by_lead), strict=True):
            squares = [miss.mahalanobis_squared for miss in column if miss.mahalanobis_squared is not None]
            shares.append(100 * np.mean(np.less(squares, CHI_SQUARED_95)) if squares else math.nan)
        axes.plot(LEADS_S[: len(shares)], shares, color=COLOURS[kind], label=kind)
    axes.axhline(95, color="grey", linestyle=":", label="honest")
    axes.set(ylim=(0, 103))
    axes.legend(fontsize=8, loc="lower left")
    return _svg(figure)


def bounces(shots: Sequence[ScoredShot]) -> bytes:
    axes = (figure := _sheet()).subplots()
    for outline_m in court.OUTLINES_M:
        axes.plot(*zip(*outline_m, strict=True), color="#8894a0", linewidth=0.8)
    for is_in, name, colour, marker in (
        (True, "in", "#1f7a3d", "o"),
        (False, "out", "#c2482f", "x"),
        (None, "no call", "grey", "s"),
    ):
        if places_m := [shot.bounce_m[:2] for shot in shots if shot.bounce_m and shot.is_in is is_in]:
            axes.plot(*zip(*places_m, strict=True), marker, markersize=4, color=colour, alpha=0.7, label=name)
            axes.legend(fontsize=8, ncols=3, loc="upper right")
    axes.set(aspect="equal", xlim=(-3, court.LENGTH_M + 3), ylim=(-8, 8.5), xlabel="x (m)", ylabel="y (m)")
    return _svg(figure)


def time_line(session: Session) -> bytes:
    above, below = (figure := _sheet()).subplots(2, sharex=True)
    if session.latencies_ms:
        count = min(TIME_BINS, 1 + len(session.sent_s) // 30)
        times_s, bins = (np.array_split(np.array(values), count) for values in (session.sent_s, session.latencies_ms))
        for measure, name in ((np.max, "worst"), (np.median, "median")):
            above.plot([one.mean() for one in times_s], [measure(one) for one in bins], linewidth=1, label=name)
        above.legend(fontsize=8, ncols=2)
    else:
        above.text(0.5, 0.5, "only a live run has latencies", ha="center", transform=above.transAxes, color="grey")
    above.set(ylabel="latency (ms)", ylim=(0, None))
    rows = {"shots": [shot.time_s for shot in session.log.shots], "notes": [t_s for t_s, _ in session.notes]}
    rows |= {"dropped frames": [t_s + 0.5 for t_s in session.dropped]}
    rows |= {name.replace("$", ""): [t_s + 0.5 for t_s in seconds] for name, seconds in session.faults.items()}
    for row, marks_s in enumerate(rows.values()):
        below.plot(marks_s, [row] * len(marks_s), "|", color="#55606b" if row < 2 else "#c2482f", markersize=9)
    below.set_yticks(range(len(rows)), list(rows))
    below.set(xlabel="time (s)", xlim=(0, session.duration_s + 1), ylim=(len(rows) - 0.5, -0.5))
    return _svg(figure)
