"""The library of recorded throws."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ballsight.common.errors import InputError
from ballsight.common.files import read_text
from ballsight_proto import BallState

MIN_FRAMES = GAP_FRAMES = 10  # Eagle Vision's: this many with a ball make a throw, and this many without end it
MAX_LIBRARY_BYTES = 50_000_000


class Library(BaseModel):
    """A throw is rows of seconds from its start, then x, y, z; or, for one camera, u and minus v."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1] = 1
    size_px: tuple[int, int] | None  # of one camera's picture; None in the court
    throws: list[list[list[float]]] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_regular(self) -> Library:
        for throw in self.arrays():
            if len(throw) < 2 or throw.shape[1] != (3 if self.size_px else 4) or (np.diff(throw[:, 0]) <= 0).any():
                raise ValueError("a throw is too short, or out of order")
        return self

    def arrays(self) -> list[np.ndarray]:
        return [np.array(throw) for throw in self.throws]


def read_library(path: Path | None, size_px: tuple[int, int] | None) -> list[np.ndarray]:
    if not path:
        raise InputError(
            "this predictor learns from throws: run ballsight trials, and set predictor.trials to its file"
        )
    try:
        library = Library.model_validate_json(read_text(path, "library of trials", MAX_LIBRARY_BYTES))
    except ValidationError as error:
        raise InputError(f"{path} is not a library of trials: make one with ballsight trials") from error
    if library.size_px != size_px:
        theirs = "{}x{} pixels".format(*library.size_px) if library.size_px else "the court's metres"
        raise InputError(f"{path} is in {theirs}, and this source is not: make it from this camera's video")
    return library.arrays()


def cut_throws(states: Iterable[BallState], *, in_court: bool) -> Iterator[list[list[float]]]:
    rows: list[list[float]] = []
    shot_id, last_frame = None, 0
    for state in (*states, None):
        ball = state.ball if state else None
        if not state or (state.frame or 0) - last_frame > GAP_FRAMES or (ball and ball.shot_id != shot_id):
            if len(rows) >= MIN_FRAMES:
                yield [[round(value, 5) for value in (row[0] - rows[0][0], *row[1:])] for row in rows]
            rows = []
        if state and ball and ball.pixel and state.t_capture_ns is not None:
            place = ball.position if in_court and ball.position else (ball.pixel[0], -ball.pixel[1])
            rows.append([state.t_capture_ns / 1e9, *place])
            shot_id, last_frame = ball.shot_id, state.frame or 0
