import re
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ballsight.assembly import assemble
from ballsight.camera.feeds import Reader, in_order
from ballsight.camera.sources import open_source
from ballsight.errors import InputError
from ballsight.label.consistency import accept
from ballsight.label.yolo_format import DESCRIPTION, write_sample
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
    boxes = accept([state for state, _, _ in _play(name, options, "tracking")])
    stem = re.sub(r"\W+", "-", Path(name).stem)[:60]
    for state, images, size_px in _play(name, options, "writing") if boxes else ():
        if state.frame is not None and state.frame in boxes:
            write_sample(folder, f"{number}-{stem}-{state.frame:06d}", images, boxes[state.frame], size_px)
    return len(boxes)


def _play(name: str, options: Namespace, job: str) -> Iterator[tuple[BallState, list[np.ndarray], tuple[int, int]]]:
    """Each state, with what the network saw of the left eye, and that eye's size in the source."""
    source, settings = open_source(name, settings_for(Namespace(**vars(options), source=name)))
    with closing(Reader(source)) as reader:
        pipeline = assemble(source, settings, options.device, options.search, real_time=False)
        size_px = (pipeline.rig.width_px if pipeline.rig else source.width_px, source.height_px)
        for frame in tqdm(in_order(reader), f"{job} {name}", source.frame_count, leave=False, disable=None):
            state, history = pipeline.step(frame), pipeline.eyes.detector.history
            yield state, [image[:, : history.eye_width_px] for image in history.images], size_px
