"""The one error that users are expected to put right."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ballsight.common.packages import numpy_clash

if TYPE_CHECKING:
    from pydantic import ValidationError

REFUSED = 2  # the exit status for bad input


class InputError(ValueError):
    """Bad input or settings. The text is one line that names the cause and the remedy."""


def first_problem(error: ValidationError) -> str:
    """The key that pydantic refused, and why."""
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))} {problem['msg'].lower()}".strip()


def refuse(error: InputError) -> int:
    """Says it in one line, and gives the exit status."""
    print("ballsight:", " ".join(str(error).splitlines()), file=sys.stderr)
    return REFUSED


@contextmanager
def naming_clashes() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if clash := numpy_clash():
            raise InputError(clash) from error
        raise


@contextmanager
def needing_train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f'training needs {error.name}: pip install ".[train]" in the checkout') from error


class FrameFaultError(Exception):
    """This frame can give no answer. `status` is the fault to publish in its place."""

    def __init__(self, status: str) -> None:
        super().__init__(status)
        self.status = status


WELL = ("searching", "tracking")  # any other status is a fault
