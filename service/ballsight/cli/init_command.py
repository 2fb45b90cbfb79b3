from argparse import Namespace
from importlib import resources

from ballsight.common.files import write_new


def main(arguments: Namespace) -> None:
    write_new({arguments.config: (resources.files("ballsight.config") / "template.toml").read_bytes()})
    print(f"Wrote {arguments.config}. Next: ballsight calibrate court --config {arguments.config}")
