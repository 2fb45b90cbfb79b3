from argparse import Namespace
from pathlib import Path

from ballsight.app.opening import grab_still
from ballsight.camera.images import SUFFIXES, load_image
from ballsight.common.errors import InputError
from ballsight.config.settings import MAX_COLOURS, Settings
from ballsight.config.settings_file import load_settings, write_settings
from ballsight.methods.colour import is_blob_at, learn_colour, share_of
from ballsight.tools.view.picking import Question, pick

CLICK_REACH_PX = 2
MAX_SHARE = 0.2  # of the picture: a colour that covers more is the background's
QUESTION = Question(
    "Learn a colour", "Its colour is taken from the five by five pixels around your click.", ["the ball"], swatch=True
)


def main(arguments: Namespace) -> None:
    config, path = arguments.config, Path(arguments.source)
    settings, is_picture = load_settings(config) if config.exists() else Settings(), path.suffix.lower() in SUFFIXES
    if settings.detector.model:
        raise InputError(f"{config} has a detector.model, which colour does not use: remove it first")
    image = load_image(path) if is_picture else grab_still(arguments.source, settings, arguments.frame)[0]
    height_px, width_px = image.shape[:2]

    def learn(u_px: float, v_px: float, reach_px: float = CLICK_REACH_PX) -> str:
        if not (-0.5 <= u_px < width_px and -0.5 <= v_px < height_px):
            raise InputError(f"({u_px:g}, {v_px:g}) is outside the {width_px}x{height_px} picture: correct --at")
        colour, detector = learn_colour(image, u_px, v_px, reach_px), settings.detector
        known = detector.colours if "colours" in detector.model_fields_set and not arguments.replace else ()
        if reach_px == CLICK_REACH_PX:  # the picture shows more than the ball
            if share_of(image, colour) > MAX_SHARE or not is_blob_at(image, colour, u_px, v_px):
                raise InputError(
                    f"the colour there is {colour}, and it makes no patch like a ball: click the ball's middle"
                )
            known = tuple(one for one in known if share_of(image, one) <= MAX_SHARE)
        return _save_colours(config, [*known, colour])

    if arguments.at:
        learn(*arguments.at)
    elif is_picture:  # which the ball fills
        learn((width_px - 1) / 2, (height_px - 1) / 2, min(width_px, height_px) / 4)
    else:
        pick(image, QUESTION, arguments.address, lambda clicks: learn(*clicks[0][2:]))


def _save_colours(config: Path, colours: list[str]) -> str:
    colour, colours = colours[-1], list(dict.fromkeys(colours))
    if len(colours) > MAX_COLOURS:
        raise InputError(
            f"{config} already has {MAX_COLOURS} colours, which is the limit: remove one, or give --replace"
        )
    write_settings(config, {"detector": {"name": "colour", "colours": colours}})
    print(text := f"Learnt {colour}. {config} now chooses the colour detector, for {', '.join(colours)}.")
    return text
