"""The command line. It imports nothing heavy until a command is chosen."""

import importlib
import logging
import os
import signal
import sys
from typing import NoReturn

from ballsight.arguments import make_parser
from ballsight.errors import InputError, refuse

_PRIORITIES = {logging.ERROR: "<3>", logging.WARNING: "<4>"}


class _JournalFormatter(logging.Formatter):
    """journald adds the time and the name itself, and reads the priority from a prefix."""

    def format(self, record: logging.LogRecord) -> str:
        return _PRIORITIES.get(record.levelno, "<6>") + record.getMessage()


def _interrupt(*_: object) -> NoReturn:
    raise KeyboardInterrupt


def set_up_process() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # threads only slow an 18x18 matrix
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    logging.basicConfig(format="ballsight: %(message)s")
    stream = os.fstat(2)
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        logging.root.handlers[0].setFormatter(_JournalFormatter())
    logging.getLogger("ballsight").setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _interrupt)


def main(arguments: list[str] | None = None) -> int:
    set_up_process()
    command = None
    try:
        options = make_parser().parse_args(arguments)
        command = options.command
        return int(importlib.import_module(f"ballsight.commands.{command}").main(options) or 0)
    except InputError as error:
        return refuse(error)
    except KeyboardInterrupt:
        if command in ("run", "listen", "view", "demo"):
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
    except OSError as error:
        print("ballsight:", error, file=sys.stderr)
        return 1
