"""The command line. It imports nothing heavy until a command is chosen."""

import importlib
import os
import sys

from ballsight.cli.arguments import make_parser
from ballsight.common.errors import FrameFaultError, InputError, naming_clashes, refuse
from ballsight.common.process import set_up_process


def main(arguments: list[str] | None = None) -> int:
    set_up_process()
    command = None
    try:
        options = make_parser().parse_args(arguments)
        command = options.command
        with naming_clashes():
            return int(importlib.import_module(f"ballsight.cli.{command}_command").main(options) or 0)
    except InputError as error:
        return refuse(error)
    except KeyboardInterrupt:
        if command in ("run", "play", "camera", "listen", "view", "demo"):
            return 0
        outcome = "run it again to resume" if command == "finetune" else "no output file was changed"
        print(f"ballsight: stopped before the end; {outcome}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if command != "track" or not options.video:
            return 0
        print(f"ballsight: the output was closed early, so {options.video} was not written", file=sys.stderr)
        return 1
    except (OSError, FrameFaultError) as error:
        print("ballsight:", error, file=sys.stderr)
        return 1
