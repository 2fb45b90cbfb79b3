import importlib
from argparse import Namespace

from ballsight.choices import MINUTES
from ballsight.errors import InputError, needing_train_extra
from ballsight.methods.train.pictures import draw_pictures
from ballsight.train.corpus import load_corpus


def main(options: Namespace) -> None:
    paths = {name: options.out / (name + (".json" if name == "adaboost" else ".onnx")) for name in options.methods}
    if taken := next((path for path in paths.values() if path.exists()), None):
        raise InputError(f"{taken} already exists: move it, or choose another --out")
    with needing_train_extra():
        modules = {name: name if name in ("adaboost", "verifier") else "yolov2" for name in paths}
        trainers = {name: importlib.import_module(f"ballsight.methods.train.{modules[name]}").train for name in paths}
    pool = draw_pictures(load_corpus(options.data), max(1, options.pictures), options.seed)
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make {options.out} ({error.strerror}): choose a folder that you can write to"
        ) from error
    for name, path in paths.items():
        print(f"Wrote {path}: {trainers[name](name, pool, options.minutes or MINUTES[name], options.seed, path)}")
