"""Finds where a network fires in videos that have no tennis ball, so that the next one is trained on those places."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional
from tqdm import tqdm

from ballsight.detect.model_file import BLOCK_PX
from ballsight.tools.train.corpus import BACKGROUND_EVERY, Corpus, FalseAlarm, Video
from ballsight.tools.train.network import CELL_PX, Yolobr

MIN_LOGIT = -2.5  # a little below the service's threshold
MAX_PER_FRAME = 6
PIXELS_PER_VIDEO = 60e6  # bounds the time: about three seconds of one core


def mine(corpus: Corpus, network: Yolobr) -> Corpus:
    found = (_false_alarms(video, network.eval()) for video in tqdm(corpus.videos, "mining", leave=False))
    return replace(corpus, false_alarms=[alarms for alarms in found if alarms])


@torch.inference_mode()
def _false_alarms(video: Video, network: Yolobr) -> list[FalseAlarm]:
    """At full and half size in turn, as the service's windows see them."""
    rng, alarms = np.random.default_rng(0), []
    count = round(PIXELS_PER_VIDEO / video.frames[0][0][..., 0].size)
    for turn, now in enumerate(rng.permutation(np.arange(2, len(video.frames)))[:count]):
        pyramids = video.backgrounds[now // BACKGROUND_EVERY], *video.frames[now - 2 : now + 1]
        images = [pyramid[min(turn % 3 // 2, len(pyramid) - 1)] for pyramid in pyramids]
        rows, columns = (side // BLOCK_PX * BLOCK_PX for side in images[0].shape[:2])
        stack = torch.from_numpy(np.concatenate(images, axis=2)[None, :rows, :columns])
        logits = network(stack.permute(0, 3, 1, 2))[0, :1]
        peaks = torch.where(logits == functional.max_pool2d(logits, 5, 1, 2), logits, MIN_LOGIT)
        best = peaks.flatten().topk(MAX_PER_FRAME)
        for cell in best.indices[best.values > MIN_LOGIT].tolist():
            alarms.append((images, CELL_PX * (np.array(divmod(cell, logits.shape[2])[::-1]) + 0.5)))
    return alarms
