"""Trains rival detectors on the same patches for the same processor time, as models that `evaluate` can score.

    python bench/ablation.py draw DATA FOLDER
    python bench/ablation.py motion|single-frame|yolo11n MINUTES FOLDER
    ballsight evaluate CLIPS... --search windows --model FOLDER/motion.onnx ...

`yolo11n` needs `pip install ultralytics` (AGPL, so never a dependency). Its export serves `--search windows` only.
"""

import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from ballsight.detect.model import BLOCK_PX, INPUTS, METADATA, OUTPUT
from ballsight.detect.windows import WINDOW_PX
from ballsight.train.export import export
from ballsight.train.fit import LEARNING_RATE, augment
from ballsight.train.loss import detection_loss
from ballsight.train.network import Yolobr

BATCHES, BATCH = 600, 32
YOLO_LOGIT_SHIFT = 1.5  # its scores run lower than the tracker expects; the best of 0, 1.5 and 3 on the clips


def draw(data: Path, folder: Path) -> None:
    from ballsight.train.corpus import load_corpus
    from ballsight.train.patches import draw_batch

    corpus = load_corpus(data)
    patches, balls = zip(*(draw_batch(corpus, (1, index)) for index in range(BATCHES)), strict=True)
    del corpus
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "patches.npy", np.concatenate(patches))
    np.save(folder / "balls.npy", np.concatenate(balls))


def train(network: nn.Module, loss: Callable[[Tensor, Tensor], Tensor], minutes: float, folder: Path) -> None:
    patches, balls = np.load(folder / "patches.npy", "r"), np.load(folder / "balls.npy")
    network.to(memory_format=torch.channels_last).train()
    optimiser, rng = torch.optim.AdamW(network.parameters(), weight_decay=0.02), np.random.default_rng(0)
    start_s, step = time.process_time(), 0
    while (done := (time.process_time() - start_s) / 60 / minutes) < 1:
        chosen = rng.integers(len(patches), size=BATCH)
        optimiser.zero_grad()
        loss(*augment(torch.tensor(patches[chosen]), torch.tensor(balls[chosen]), step)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(20 * done, (1 + math.cos(math.pi * done)) / 2)
        optimiser.step()
        step += 1
    network.eval()
    print(f"{step} steps")


def train_yolobr(name: str, minutes: float, folder: Path) -> None:
    network = Yolobr()
    if name == "single-frame":
        network.motion[3:] = 0
    train(network, lambda images, balls: detection_loss(network(images), balls)[0].sum(), minutes, folder)
    export(network, folder / f"{name}.onnx")


def _for_yolo(bgr: Tensor) -> Tensor:
    extra_px = -bgr.shape[-1] % 32  # its stride
    return functional.pad(bgr.float() / 255, (0, extra_px, 0, extra_px), value=0.45)


class YoloAsPeaks(nn.Module):
    """Gives YOLO ballsight's inputs and output, so that it is scored behind the same search and tracker."""

    def __init__(self, yolo: nn.Module) -> None:
        super().__init__()
        self.yolo, blocks = yolo, WINDOW_PX // BLOCK_PX
        self.corners = torch.cartesian_prod(torch.arange(blocks), torch.arange(blocks)).flip(1)[..., None] * BLOCK_PX

    def forward(self, background: Tensor, older: Tensor, previous: Tensor, frame: Tensor) -> Tensor:
        unused = 0 * torch.cat([background, older, previous])[0, 0, 0, 0].float()  # or the exporter drops them
        boxes = self.yolo(_for_yolo(frame.reshape(-1, WINDOW_PX, WINDOW_PX, 3).permute(0, 3, 1, 2)))[0][:, None]
        within = boxes[:, :, :2] - self.corners
        inside = ((within >= 0) & (within < BLOCK_PX)).float().prod(2, keepdim=True)
        chance = (boxes[:, :, 4:] * inside).clamp(1e-6, 1 - 1e-6)
        size = boxes[:, :, 2:4].mean(2, keepdim=True) + 0 * chance
        options = torch.cat([(chance / (1 - chance)).log() + YOLO_LOGIT_SHIFT, within - 0.5, size], 2)
        best = options.gather(3, chance.argmax(3, keepdim=True).repeat(1, 1, 4, 1))
        return best.transpose(1, 2).reshape(-1, 4, WINDOW_PX // BLOCK_PX, WINDOW_PX // BLOCK_PX) + unused


def train_yolo(minutes: float, folder: Path) -> None:
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import DetectionModel

    yolo = DetectionModel("yolo11n.yaml", nc=1, verbose=False)
    yolo.args = get_cfg()

    def loss(images: Tensor, balls: Tensor) -> Tensor:
        pictures = _for_yolo(images[:, 9:])
        index, slot = ((balls[..., :2] > 0) & (balls[..., :2] < images.shape[-1] - 1)).all(-1).nonzero().T
        u, v, diameter, _, _ = balls[index, slot].T
        boxes = torch.stack([u + 0.5, v + 0.5, diameter, diameter], 1) / pictures.shape[-1]
        labels = {"img": pictures, "batch_idx": index.float(), "cls": torch.zeros(len(index), 1), "bboxes": boxes}
        return yolo.loss(labels)[0].sum() / len(pictures)

    train(yolo, loss, minutes, folder)
    path, example = folder / "yolo11n.onnx", torch.zeros((2, 1, WINDOW_PX, 3 * WINDOW_PX), dtype=torch.uint8)
    torch.onnx.export(
        YoloAsPeaks(yolo.fuse(verbose=False)).eval(),
        tuple(example.clone() for _ in INPUTS),
        path,
        input_names=list(INPUTS),
        output_names=[OUTPUT],
        dynamic_axes={name: {0: "images"} for name in INPUTS},
        dynamo=False,
    )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, METADATA)
    onnx.save(model, path)


if __name__ == "__main__":
    job, argument, out = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    torch.manual_seed(0)
    torch.set_num_threads(1)
    if job == "draw":
        draw(Path(argument), out)
    elif job == "yolo11n":
        train_yolo(float(argument), out)
    else:
        train_yolobr(job, float(argument), out)
