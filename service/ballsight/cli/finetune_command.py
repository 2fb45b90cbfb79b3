import zlib
from argparse import Namespace

from ballsight.common.errors import InputError, needing_train_extra
from ballsight.common.files import refuse_overwriting, require_suffix
from ballsight.detect.model_file import half_precision_path, shipped_model

with needing_train_extra():
    from ballsight.tools.train.export import export
    from ballsight.tools.train.fit import FINE_TUNING_RATE, Recipe, fit, load_network
    from ballsight.tools.train.own_court import load_own_court, training_images

BATCH, POOL, DRAW_EVERY = 64, 16_000, 2


def main(arguments: Namespace) -> None:
    require_suffix(arguments.out, (".onnx",))
    start, checkpoint = arguments.start or shipped_model().with_suffix(".pt"), arguments.out.with_suffix(".pt")
    refuse_overwriting([arguments.out, half_precision_path(arguments.out), checkpoint], [start, shipped_model()])
    names = "\n".join(path.name for path in training_images(arguments.dataset))
    if not arguments.out.resolve().parent.is_dir():  # found out before the training, not after it
        raise InputError(f"the folder of {arguments.out} does not exist: make it, or choose another")
    network, court = load_network(start), load_own_court(arguments.dataset)
    inputs = f"{zlib.crc32(names.encode()):08x} {zlib.crc32(start.read_bytes()):08x}"
    recipe = Recipe(arguments.seed, arguments.steps, BATCH, POOL, DRAW_EVERY, FINE_TUNING_RATE, inputs)
    export(fit(court.draw, recipe, checkpoint, network), arguments.out)
    print(f"Wrote {arguments.out}. Compare it with: ballsight evaluate FOLDER --model default --model {arguments.out}")
