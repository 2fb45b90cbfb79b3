import itertools
import logging
import os
from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ballsight.app.opening import files_read, grab_still
from ballsight.app.options import Options
from ballsight.app.playback import Playback
from ballsight.common.errors import WELL, InputError
from ballsight.common.files import refuse_overwriting, replacing, require_suffix
from ballsight.config.settings import Settings, WallSettings
from ballsight.config.settings_file import checked
from ballsight.tools.view.picking import Question, pick
from ballsight.wall.impacts import impacts_of, write_csv
from ballsight.wall.page import report, summary
from ballsight.wall.wall_events import WallWatch

log = logging.getLogger(__name__)

CORNERS = [f"the wall's {corner} corner" for corner in ("top left", "top right", "bottom right", "bottom left")]
QUESTION = Question("Mark the wall", "Click the four corners whose width and height you gave.", CORNERS)


def main(arguments: Namespace) -> None:
    options, name = replace(Options.of(arguments), predictor="flight"), Path(arguments.source).resolve().name
    settings, stem = options.settings_for(arguments.source), _free_stem(Path(name).stem)
    table_path, page_path = arguments.csv or Path(f"{stem}.csv"), arguments.report or Path(f"{stem}.html")
    require_suffix(table_path, (".csv",))
    require_suffix(page_path, (".html", ".htm"))
    refuse_overwriting([table_path, page_path], [arguments.config, *files_read(arguments.source, settings)])
    with replacing(table_path) as table, replacing(page_path) as page:
        wall = _marked(arguments, settings)
        with closing(Playback(arguments.source, settings.model_copy(update={"wall": wall}), options)) as playback:
            states = [state for _, state in playback.with_progress()]
        if faults := [state.status for state in states if state.status not in WELL]:
            log.warning("%d frames were not searched: %s", len(faults), faults[0])
        events = {
            event.id: event for recent in (*(s.events for s in states), playback.pipeline.finish()) for event in recent
        }
        impacts = impacts_of(events.values(), (states[0].t_capture_ns or 0) if states else 0, wall)
        left_out = sum(one.left_out for one in playback.pipeline.revisers if isinstance(one, WallWatch))
        write_csv(impacts, name, table)
        page.write_text(report(impacts, wall, name, left_out), encoding="utf-8", errors="replace")
    for label, figure in summary(impacts, wall, left_out).items():
        print(f"{label:19s}{figure}")
    print(f"Wrote {table_path} and {page_path}." + " Check the wall's corners and size." * (not impacts))


def _free_stem(source: str) -> str:
    """A name that the user did not choose never replaces a file: it may be from another video of the same name."""
    stems = (f"{source}-wall" + f"-{count}" * (count > 1) for count in itertools.count(1))
    return next(stem for stem in stems if not any(os.path.lexists(f"{stem}.{kind}") for kind in ("csv", "html")))


def _marked(arguments: Namespace, settings: Settings) -> WallSettings:
    keys = settings.wall.model_dump() if settings.wall else {}
    if not (size_m := arguments.size or keys.get("size_m")):
        raise InputError("the wall needs its size between the corners: give --size WIDTH HEIGHT, in metres")
    zones = keys.get("zones", {})
    if len({zone[0] for zone in arguments.zone}) < len(arguments.zone):
        raise InputError("two zones have one name: give each its own")
    for name, *sides in arguments.zone:
        try:
            zones[name] = [float(side) for side in sides]
        except ValueError as error:
            raise InputError(f"zone {name!r} needs four numbers in metres: left, bottom, right, top") from error
    for name, (left, bottom, right, top) in zones.items():
        if min(left, bottom) < 0 or right > size_m[0] or top > size_m[1]:
            raise InputError(
                f"zone {name!r} reaches off the {size_m[0]:g} by {size_m[1]:g} m wall: correct it, or --size"
            )
    marked: list[Any] = []

    def mark(corners_px: object) -> str:
        marked.append(checked({"wall": keys | {"size_m": size_m, "zones": zones, "corners_px": corners_px}}).wall)
        return "Go back to the terminal."

    if corners_px := np.reshape(arguments.corners, (4, 2)).tolist() if arguments.corners else keys.get("corners_px"):
        mark(corners_px)
    else:
        image, calibration = grab_still(arguments.source, settings, arguments.frame)
        left = image[:, : calibration.width_px] if calibration else image
        pick(left, QUESTION, arguments.address, lambda clicks: mark([click[2:] for click in clicks]))
        log.info("next time, give --corners %s", " ".join(f"{value:.1f}" for value in np.ravel(marked[0].corners_px)))
    return marked[0]
