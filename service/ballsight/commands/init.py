from argparse import Namespace
from importlib import resources

from ballsight.errors import InputError


def main(options: Namespace) -> None:
    try:
        with options.config.open("xb") as file:
            file.write((resources.files("ballsight") / "template.toml").read_bytes())
    except OSError as error:
        raise InputError(f"cannot make {options.config} ({error.strerror}): choose another name") from error
    print(f"Wrote {options.config}. Next: ballsight calibrate points --config {options.config}")
