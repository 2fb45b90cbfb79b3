from argparse import Namespace

from ballsight.camera.sources import files_read
from ballsight.errors import InputError
from ballsight.files import refuse_overwriting, replacing, require_suffix
from ballsight.methods.trials import Library, cut_throws
from ballsight.playback import playing
from ballsight.settings import settings_for


def main(options: Namespace) -> None:
    settings, throws, sizes_px = settings_for(options), list[list[list[float]]](), set()
    # The library that the settings name may be made anew.
    plain = settings.with_keys("predictor", name="flight", trials=None)
    refuse_overwriting(
        [options.out], [options.config, *(f for name in options.sources for f in files_read(name, plain))]
    )
    require_suffix(options.out, (".json",))
    with replacing(options.out) as partial:
        for name in options.sources:
            with playing(name, plain, options) as (pipeline, steps):
                states = []
                for frame, state in steps:
                    states.append(state)
                    sizes_px.add(None if pipeline.rig else frame.image.shape[1::-1])
            throws += cut_throws(states, in_court=pipeline.rig is not None)
        if len(sizes_px) > 1:
            raise InputError("these sources differ in size, or in being stereo: make a library for each camera")
        if not throws:
            raise InputError("no throw was found: record the ball in flight for ten frames or more")
        partial.write_text(Library(size_px=sizes_px.pop(), throws=throws).model_dump_json(), encoding="utf-8")  # type: ignore[arg-type]
    print(f"{len(throws)} throws in {options.out}. Set predictor.trials to it.")
