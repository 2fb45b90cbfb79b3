import logging
from argparse import Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from ballsight.camera.sources import files_read, open_source
from ballsight.errors import InputError
from ballsight.files import refuse_overwriting, replacing, require_suffix
from ballsight.frame import Frame
from ballsight.playback import playing
from ballsight.settings import Settings, checked, settings_for
from ballsight.wall.impacts import impacts_of, write_csv
from ballsight.wall.report import report, summary
from ballsight.wall.watch import WallWatch
from ballsight_proto import Event

log = logging.getLogger(__name__)

CORNERS = [f"the wall's {corner} corner" for corner in ("top left", "top right", "bottom right", "bottom left")]


def main(options: Namespace) -> None:
    settings, name = settings_for(options), Path(options.source).resolve().name
    settings, stem = settings.with_keys("predictor", name="flight"), Path(name).stem
    options.csv, options.report = options.csv or Path(f"{stem}-wall.csv"), options.report or Path(f"{stem}-wall.html")
    require_suffix(options.csv, (".csv",))
    require_suffix(options.report, (".html", ".htm"))
    refuse_overwriting([options.csv, options.report], [options.config, *files_read(options.source, settings)])
    with replacing(options.csv) as table, replacing(options.report) as page:
        settings = settings.model_copy(update={"wall": (wall := checked({"wall": _marked(options, settings)}).wall)})
        assert wall
        events, t_first_ns, t_ns = dict[int, Event](), None, 0
        faults: list[str] = []
        with playing(options.source, settings, options) as (pipeline, steps):
            for frame, state in steps:
                t_ns, t_first_ns = frame.t_capture_ns, frame.t_capture_ns if t_first_ns is None else t_first_ns
                events |= {event.id: event for event in state.events}
                faults += [state.status] * (not state.valid_for_ns)
            for revise in pipeline.revisers:  # an impact just before the end is still waiting to be settled
                revise(pipeline, t_ns + 2 * 10**9, None, ())
            events |= {event.id: event for event in pipeline.ledger.events}
        if faults:
            log.warning("%d frames were not searched: %s", len(faults), faults[0])
        impacts = impacts_of(events.values(), t_first_ns or 0, wall)
        if isinstance(watch := pipeline.revisers[-1], WallWatch) and watch.too_large > len(impacts) / 2:
            log.warning(
                "%d turns on the wall were left out, as the ball was too large: is its size right?", watch.too_large
            )
        write_csv(impacts, name, table)
        page.write_text(report(impacts, wall, name), encoding="utf-8", errors="replace")
    for label, figure in summary(impacts, wall).items():
        print(f"{label:19s}{figure}")
    print(f"Wrote {options.csv} and {options.report}." + " Check the wall's corners and size." * (not impacts))


def _marked(options: Namespace, settings: Settings) -> dict[str, Any]:
    keys = settings.wall.model_dump() if settings.wall else {}
    if not (size_m := options.size or keys.get("size_m")):
        raise InputError("the wall needs its size between the corners: give --size WIDTH HEIGHT, in metres")
    zones = keys.get("zones", {})
    if len({zone[0] for zone in options.zone}) < len(options.zone):
        raise InputError("two zones have one name: give each its own")
    for name, *sides in options.zone:
        try:
            zones[name] = [float(side) for side in sides]
        except ValueError as error:
            raise InputError(f"zone {name!r} needs four numbers in metres: left, bottom, right, top") from error
    corners_px = np.reshape(options.corners, (4, 2)).tolist() if options.corners else keys.get("corners_px")
    return keys | {"size_m": size_m, "zones": zones, "corners_px": corners_px or _clicked(options, settings)}


def _clicked(options: Namespace, settings: Settings) -> list[tuple[float, float]]:
    from ballsight.view.picking import pick

    source, _ = open_source(options.source, settings)
    with closing(source):
        if not isinstance(frame := source.read(), Frame):
            raise InputError("the source has no usable frame: give a whole recording")
    corners_px = pick(np.hsplit(frame.image, 2 if frame.calibration else 1)[0], CORNERS, options.address)
    log.info("next time, give --corners %s", " ".join(f"{value:.1f}" for value in np.ravel(corners_px)))
    return corners_px
