import itertools
from argparse import Namespace
from contextlib import closing
from pathlib import Path

import numpy as np

from ballsight.camera.images import SUFFIXES, load_image
from ballsight.camera.sources import open_source
from ballsight.errors import InputError
from ballsight.frame import Frame
from ballsight.methods.colour import learn_colour
from ballsight.settings import MAX_COLOURS, Settings, load_settings
from ballsight.settings_writer import write_settings

CLICK_REACH_PX = 2


def main(options: Namespace) -> None:
    settings = load_settings(options.config) if options.config.exists() else Settings()
    sample = Path(options.source).suffix.lower() in SUFFIXES
    image = load_image(Path(options.source)) if sample else _frame(options, settings)
    height_px, width_px = image.shape[:2]
    if sample and not options.at:
        colour = learn_colour(image, (width_px - 1) / 2, (height_px - 1) / 2, min(width_px, height_px) / 4)
    else:
        from ballsight.view.picking import pick

        u_px, v_px = options.at or pick(image, ["the ball"], options.address)[0]
        if not (-0.5 <= u_px < width_px and -0.5 <= v_px < height_px):
            raise InputError(f"({u_px:g}, {v_px:g}) is outside the {width_px}x{height_px} picture: correct --at")
        colour = learn_colour(image, u_px, v_px, CLICK_REACH_PX)
    known = settings.detector.colours if "colours" in settings.detector.model_fields_set else ()
    colours = list(dict.fromkeys([*known, colour]))
    if len(colours) > MAX_COLOURS:
        raise InputError(f"{options.config} already has {MAX_COLOURS} colours, which is the limit: remove one")
    if settings.detector.model:
        raise InputError(f"{options.config} has a detector.model, which colour does not use: remove it first")
    write_settings(options.config, {"detector": {"name": "colour", "colours": colours}})
    print(f"Learnt {colour}. {options.config} now chooses the colour detector, for {', '.join(colours)}.")


def _frame(options: Namespace, settings: Settings) -> np.ndarray:
    source, _ = open_source(options.source, settings)
    with closing(source):
        frame = next(itertools.islice(iter(source.read, None), options.frame, None), None)
        if not isinstance(frame, Frame):
            raise InputError(f"{options.source} has no frame {options.frame}: give another --frame")
        return frame.image.copy()
