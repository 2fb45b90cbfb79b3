"""The report, as one HTML file that needs nothing else."""

import base64
import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from html import escape
from importlib import resources
from string import Template
from typing import Any

from ballsight.common.quantiles import quantile
from ballsight.tools.report import charts
from ballsight.tools.report.session import Session
from ballsight.tools.report.shots import LEADS_S, ScoredShot
from ballsight.tools.report.suggestions import suggestions

ERRORS = {
    "landing_0.8s_m": "Landing, 0.8 s ahead",
    "landing_0.3s_m": "Landing, 0.3 s ahead",
    "intercept_0.3s_m": "Intercept, 0.3 s ahead",
}


def _metres(value: float | None) -> str:
    return "" if value is None else "no answer" if math.isinf(value) else f"{value:.2f} m"


def _cells(cells: Iterable[object]) -> str:
    return "".join(f"<td>{escape(str(cell))}</td>" for cell in cells)


def _embedded(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def headlines(session: Session, figures: dict[str, Any]) -> dict[str, str]:
    minutes, seconds = divmod(round(session.duration_s), 60)
    lines = {"Session": f"{minutes} min {seconds} s", "Shots, both ways": str(len(session.log.shots))}
    lines["Scored"] = f"{figures['shots']} {figures['scored']}, {figures['bounces']} with a seen bounce"
    for key, name in ERRORS.items():
        if key in figures and math.isinf(figures[key]["median"]):
            lines[name] = "most shots had no prediction yet"
        elif key in figures:
            lines[name] = f"median {_metres(figures[key]['median'])}, 90th percentile {_metres(figures[key]['p90'])}"
    if figures["inside_95"] is not None:
        lines["Within their stated error"] = f"{figures['inside_95']:.0%} of all predictions, where 95% is honest"
    if session.latencies_ms:
        p50_ms, p99_ms = (quantile(session.latencies_ms, share) for share in (0.5, 0.99))
        lines["Latency"] = f"median {p50_ms:.1f} ms, 99th percentile {p99_ms:.1f} ms"
    return lines | {"Dropped frames": str(sum(session.dropped.values()))}


def _row(shot: ScoredShot, has_video: bool) -> str:
    def rounded(values: Iterable[float | None]) -> list[float | None]:
        return [None if value is None or math.isinf(value) else round(value, 3) for value in values]

    curves = {kind: rounded(miss.distance_m for miss in found) for kind, found in shot.by_lead.items()}
    call = {True: "in", False: "out", None: ""}[shot.is_in]
    cells = (
        f"{shot.number}{' ▶' * has_video}",
        f"{shot.time_s:.1f} s",
        "coming" if shot.coming else "going",
        f"{shot.speed_kmh:.0f} km/h",
        "" if shot.spin_rpm is None else f"{round(shot.spin_rpm, -2) + 0:.0f} rpm",
        "{:.2f}, {:.2f}".format(*shot.bounce_m) if shot.bounce_m else "",
        call,
        _metres(shot.error_m),
        "; ".join(filter(None, [*(f"“{note}”" for note in shot.notes), shot.remark])),
    )
    shown = escape(json.dumps(curves | {"stated": rounded(shot.sigmas_m)}, separators=(",", ":")))
    return f'<tr tabindex="0" data-shot="{shot.number}" data-curves="{shown}">{_cells(cells)}</tr>'


def render(
    name: str, session: Session, scored: list[ScoredShot], figures: dict[str, Any], videos: Mapping[int, bytes]
) -> str:
    folder, shots = resources.files("ballsight.tools.report"), session.log.shots
    script = (folder / "report.js").read_text("utf-8")
    drawn = {
        "errors": charts.errors(scored),
        "honesty": charts.honesty(scored),
        "bounces": charts.bounces(shots),
        "time_line": charts.time_line(session),
    }
    return Template((folder / "report.html").read_text("utf-8")).substitute(
        {key: _embedded("image/svg+xml", chart) for key, chart in drawn.items()},
        name=escape(name),
        headlines="".join(f"<tr>{_cells(line)}</tr>" for line in headlines(session, figures).items()),
        suggestions="".join(f"<li>{escape(text)}</li>" for text in suggestions(session, figures)),
        shots="".join(_row(shot, shot.number in videos) for shot in shots),
        leads=json.dumps(LEADS_S.tolist()),
        videos="".join(
            f'<template id="video-{n}">{_embedded("video/mp4", one)}</template>' for n, one in videos.items()
        ),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
