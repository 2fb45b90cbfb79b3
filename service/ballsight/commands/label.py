import re
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ballsight.errors import InputError
from ballsight.label.consistency import accept
from ballsight.label.yolo_format import DESCRIPTION, write_sample
from ballsight.playback import playing
from ballsight.settings import settings_for
from ballsight_proto import BallState


def main(options: Namespace) -> None:
    out: Path = options.out
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists: give --out a new folder")
    try:
        draft = Path(tempfile.mkdtemp(prefix=".ballsight-", dir=out.resolve().parent)) / "set"
    except OSError as error:
        raise InputError(f"cannot write {out} ({error.strerror}): choose a folder that you can write to") from error
    try:
        count = sum(_label(number, name, options, draft) for number, name in enumerate(options.sources))
        if not count:
            raise InputError("no flight was found to label: record the ball nearer, or in better light")
        (draft / "data.yaml").write_text(DESCRIPTION, encoding="utf-8")
        draft.replace(out.resolve())
    finally:
        shutil.rmtree(draft.parent)
    print(f"{count} model-labelled frames in {out}")


def _label(number: int, name: str, options: Namespace, folder: Path) -> int:
    # Twice through, since a label waits on later frames and a recording does not fit in memory.
    boxes = accept([state for state, _, _ in _play(name, options)])
    stem = re.sub(r"\W+", "-", Path(name).stem)[:60]
    for state, images, size_px in _play(name, options) if boxes else ():
        if state.frame is not None and state.frame in boxes:
            write_sample(folder, f"{number}-{stem}-{state.frame:06d}", images, boxes[state.frame], size_px)
    return len(boxes)


def _play(name: str, options: Namespace) -> Iterator[tuple[BallState, list[np.ndarray], tuple[int, int]]]:
    """Each state, with what the network saw of the left eye, and that eye's size in the source."""
    with playing(name, settings_for(Namespace(**vars(options), source=name)), options) as (pipeline, steps):
        for frame, state in steps:
            history, (height_px, width_px, _) = pipeline.eyes.detector.history, frame.image.shape
            yield (
                state,
                [image[:, : history.eye_width_px] for image in history.images],
                (width_px // history.eyes, height_px),
            )
