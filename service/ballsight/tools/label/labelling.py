"""Labels recordings, and writes the data set whole or not at all."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from ballsight.app.options import Options
from ballsight.app.playback import Playback
from ballsight.common.errors import InputError
from ballsight.detect.recolouring import recoloured, recolouring_for
from ballsight.tools.label.consistency import accept
from ballsight.tools.label.yolo_format import DESCRIPTION, write_sample
from ballsight_proto import BallState


def label_sources(names: Sequence[str], options: Options, out: Path) -> int:
    """Returns the number of frames."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists: give --out a new folder")
    try:
        draft = Path(tempfile.mkdtemp(prefix=".ballsight-", dir=out.resolve().parent)) / "set"
    except OSError as error:
        raise InputError(f"cannot write {out} ({error.strerror}): choose a folder that you can write to") from error
    try:
        count = sum(_label(number, name, options, draft) for number, name in enumerate(names))
        if not count:
            raise InputError("no flight was found to label: record the ball nearer, or in better light")
        (draft / "data.yaml").write_text(DESCRIPTION, encoding="utf-8")
        draft.replace(out.resolve())
    finally:
        shutil.rmtree(draft.parent)
    return count


def _label(number: int, name: str, options: Options, folder: Path) -> int:
    # Twice through, since a label waits on later frames and a recording does not fit in memory.
    boxes = accept([state for state, _, _ in _play(name, options)])
    stem = re.sub(r"\W+", "-", Path(name).stem)[:60]
    for state, images, size_px in _play(name, options) if boxes else ():
        if state.frame is not None and state.frame in boxes:
            write_sample(folder, f"{number}-{stem}-{state.frame:06d}", list(images), boxes[state.frame], size_px)
    return len(boxes)


def _play(name: str, options: Options) -> Iterator[tuple[BallState, Iterator[np.ndarray], tuple[int, int]]]:
    """Each state, with what the network saw of the left eye, and that eye's size in the source."""
    with closing(Playback(name, options.settings_for(name), options)) as playback:
        recolouring = recolouring_for(playback.settings.ball.colour)
        eye = playback.source.calibration or playback.source
        for _, state in playback.with_progress():
            history = playback.pipeline.perception.detector.history
            images = (recoloured(image[:, : history.eye_width_px], recolouring) for image in history.images)
            yield state, images, (eye.width_px, eye.height_px)
