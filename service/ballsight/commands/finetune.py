import zlib
from argparse import Namespace

from ballsight.detect.model import half_precision_path, shipped_model
from ballsight.errors import InputError, needing_train_extra
from ballsight.files import refuse_overwriting, require_suffix

with needing_train_extra():
    from ballsight.train.export import export
    from ballsight.train.fit import Recipe, fit, load_network
    from ballsight.train.own_court import load_own_court, training_images

BATCH, POOL, DRAW_EVERY = 64, 16_000, 2


def main(options: Namespace) -> None:
    require_suffix(options.out, (".onnx",))
    start, checkpoint = options.start or shipped_model().with_suffix(".pt"), options.out.with_suffix(".pt")
    refuse_overwriting([options.out, half_precision_path(options.out), checkpoint], [start, shipped_model()])
    names = "\n".join(path.name for path in training_images(options.dataset))
    if not options.out.resolve().parent.is_dir():  # found out before the training, not after it
        raise InputError(f"the folder of {options.out} does not exist: make it, or choose another")
    network, court = load_network(start), load_own_court(options.dataset)
    inputs = f"{zlib.crc32(names.encode()):08x} {zlib.crc32(start.read_bytes()):08x}"
    export(
        fit(court.draw, Recipe(options.seed, options.steps, BATCH, POOL, DRAW_EVERY, inputs), checkpoint, network),
        options.out,
    )
    print(f"Wrote {options.out}. Compare it with: ballsight evaluate FOLDER --model default --model {options.out}")
