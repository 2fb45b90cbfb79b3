"""One HTML file that needs nothing else."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from itertools import pairwise
from string import Template

from ballsight.config.settings import WallSettings
from ballsight.wall.impacts import Impact, zones_at

MAP_WIDTH = 900


def _rows(rows: Iterable[Sequence[object]], tag: str = "td") -> str:
    return "".join("<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in row) + "</tr>" for row in rows)


def _map(impacts: Sequence[Impact], wall: WallSettings) -> str:
    width_m, height_m = wall.size_m
    scale = MAP_WIDTH / max(width_m, height_m)

    def box(left: float, bottom: float, right: float, top: float, kind: str) -> str:
        size = f'width="{(right - left) * scale:.1f}" height="{(top - bottom) * scale:.1f}"'
        return f'<rect class="{kind}" {at(left, top)} {size}/>'

    def at(x_m: float, y_m: float, prefix: str = "") -> str:
        return f'{prefix}x="{x_m * scale:.1f}" {prefix}y="{(height_m - y_m) * scale:.1f}"'

    parts = [box(0, 0, width_m, height_m, "wall")]
    step_m = 1 + int(max(wall.size_m) / 15)
    parts += [f'<text {at(x, 0)} dx="-6" dy="22">{x} m</text>' for x in range(0, int(width_m) + 1, step_m)]
    parts += [f'<text {at(0, y)} dx="-42" dy="5">{y} m</text>' for y in range(step_m, int(height_m) + 1, step_m)]
    for name, zone in wall.zones.items():
        parts += [box(*zone, "zone"), f'<text {at(zone[0], zone[3])} dx="6" dy="20">{escape(name)}</text>']
    parts += [
        f'<circle class="{"off" if wall.zones and one.zone is None else "on"}" {at(one.x_m, one.y_m, "c")} r="7">'
        f"<title>impact {one.impact}, at {one.time_s:.1f} s</title></circle>"
        for one in impacts
    ]
    view = f"-50 -15 {width_m * scale + 75:.0f} {height_m * scale + 50:.0f}"
    return f'<svg viewBox="{view}" role="img" aria-label="Impacts on the wall">{"".join(parts)}</svg>'


def summary(impacts: Sequence[Impact], wall: WallSettings, left_out: int) -> dict[str, str]:
    lengths = Counter(one.rally for one in impacts)
    gaps_s = [after.time_s - before.time_s for before, after in pairwise(impacts) if before.rally == after.rally]
    speeds_m_s = [one.speed_m_s for one in impacts if one.speed_m_s is not None]
    figures = {"Impacts": str(len(impacts))}
    if left_out:
        figures["Left out"] = f"{left_out} turns where the ball was too large to be at the wall, as it is at a racket"
    if not impacts:
        return figures
    across_m, up_m = [one.x_m for one in impacts], [one.y_m for one in impacts]
    figures["Centre"] = f"{statistics.mean(across_m):.2f} m across, {statistics.mean(up_m):.2f} m up"
    if len(impacts) > 1:
        figures["Standard deviation"] = f"{statistics.stdev(across_m):.2f} m across, {statistics.stdev(up_m):.2f} m up"
    if wall.zones:
        figures["On target"] = f"{sum(one.zone is not None for one in impacts) / len(impacts):.0%}"
    figures["Rallies"] = (
        f"{len(lengths)}; the longest {max(lengths.values())}, the mean {len(impacts) / len(lengths):.1f}"
    )
    if gaps_s:
        figures["Tempo"] = f"{60 / statistics.median(gaps_s):.0f} a minute, one each {statistics.median(gaps_s):.2f} s"
    figures["Speed at the wall"] = (
        f"{3.6 * statistics.median(speeds_m_s):.0f} km/h, at most {3.6 * max(speeds_m_s):.0f} ({len(speeds_m_s)} known)"
        if speeds_m_s
        else "unknown; it needs a stereo camera, or one with a known pose"
    )
    return figures


def report(impacts: Sequence[Impact], wall: WallSettings, source: str, left_out: int) -> str:
    counts = Counter(zone for one in impacts for zone in zones_at(wall, one.x_m, one.y_m))
    zones = [(name, counts[name], f"{counts[name] / max(1, len(impacts)):.0%}") for name in wall.zones]
    starts_s = {one.rally: one.time_s for one in reversed(impacts)}
    rallies = [
        (rally, f"{starts_s[rally]:.1f} s", count) for rally, count in Counter(one.rally for one in impacts).items()
    ]
    return Template((resources.files("ballsight.wall") / "page.html").read_text("utf-8")).substitute(
        source=escape(source),
        map=_map(impacts, wall),
        summary=_rows(summary(impacts, wall, left_out).items()),
        zones=_rows([("Zone", "Impacts", "Share")], "th") + _rows(zones) if zones else "",
        rallies=_rows([("Rally", "Starts at", "Impacts")], "th") + _rows(rallies) if rallies else "",
    )
