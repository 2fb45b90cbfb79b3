from argparse import Namespace

from ballsight.camera.sources import files_read
from ballsight.errors import InputError
from ballsight.files import refuse_overwriting, replacing
from ballsight.methods.trials import Library, cut_throws
from ballsight.playback import playing
from ballsight.settings import settings_for


def main(options: Namespace) -> None:
    settings, throws, spaces = settings_for(options), list[list[list[float]]](), set()
    # The library that the settings name may be made anew.
    plain = settings.with_keys("predictor", name="flight", trials=None)
    refuse_overwriting(
        [options.out], [options.config, *(f for name in options.sources for f in files_read(name, plain))]
    )
    with replacing(options.out) as partial:
        for name in options.sources:
            with playing(name, plain, options) as (pipeline, steps):
                throws += cut_throws((state for _, state in steps), in_court=pipeline.rig is not None)
            spaces.add("court" if pipeline.rig else "pixels")
        if len(spaces) > 1:
            raise InputError("some sources are stereo and some are not: make a library of each kind")
        if not throws:
            raise InputError("no throw was found: record the ball in flight for ten frames or more")
        partial.write_text(Library(space=spaces.pop(), throws=throws).model_dump_json(), encoding="utf-8")  # type: ignore[arg-type]
    print(f"{len(throws)} throws in {options.out}. Set predictor.trials to it.")
