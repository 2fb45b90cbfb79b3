from argparse import Namespace

from ballsight.detect.model import half_precision_path, shipped_model
from ballsight.errors import needing_train_extra
from ballsight.files import refuse_overwriting, require_suffix

with needing_train_extra():
    from ballsight.train.export import export
    from ballsight.train.fit import load_network


def main(options: Namespace) -> None:
    require_suffix(options.out, (".onnx",))
    refuse_overwriting([options.out, half_precision_path(options.out)], [options.checkpoint, shipped_model()])
    export(load_network(options.checkpoint), options.out)
    print(f"Wrote {options.out} and {half_precision_path(options.out)}")
