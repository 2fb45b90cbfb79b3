"""The training loop. Workers draw patches into a pool, since drawing is slower than learning."""

import math
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from ballsight.common.errors import InputError
from ballsight.common.files import replacing
from ballsight.tools.train.backdrops import PATCH_PX
from ballsight.tools.train.loss import detection_loss
from ballsight.tools.train.network import Yolobr
from ballsight.tools.train.patches import BATCH, MAX_BALLS

CROPS_PX = (96, 48, 64, 48)  # the service runs on small windows and on whole frames
CHECKPOINT_EVERY = 500
LEARNING_RATE = 2.5e-3  # at 64 patches a step
FINE_TUNING_RATE = 0.1
FRESH_PRIORITY = 3.0
Drawing = tuple[np.ndarray, np.ndarray]
Draw = Callable[[tuple[int, ...]], Drawing]


@dataclass(frozen=True)
class Recipe:
    seed: int
    steps: int
    batch: int
    pool: int  # patches kept for reuse, 110 kB each
    draw_every: int = 1  # steps for each new batch of patches
    rate: float = 1.0  # of the full learning rate
    inputs: str = ""  # names the data, so that a checkpoint resumes only its own run


class _Drawings(Dataset[Drawing]):
    def __init__(self, draw: Draw, seed: int) -> None:
        self.draw, self.seed = draw, seed

    def __getitem__(self, step: int) -> Drawing:
        return self.draw((self.seed, step))


def drawn_ahead(draw: Draw, seed: int, steps: range, *, pinned: bool = False) -> DataLoader[Drawing]:
    """A drawing for each of the steps. The workers are forked, since the corpus is too large to copy to each."""
    cv2.setNumThreads(0)  # OpenCV's threads do not survive the fork
    workers = max(1, (os.cpu_count() or 1) - 2)
    return DataLoader(
        _Drawings(draw, seed),
        None,
        sampler=steps,
        num_workers=workers,
        pin_memory=pinned,
        multiprocessing_context="fork",
    )


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """Only where the hardware has 16-bit floats, since imitating them is six times slower."""
    native = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and native)


def _read(checkpoint: Path) -> dict[str, Any]:
    try:
        saved: dict[str, Any] = torch.load(checkpoint, map_location="cpu", weights_only=True)
        Yolobr().load_state_dict(saved["network"])
    except Exception as error:  # a damaged file fails in any number of ways
        raise InputError(f"{checkpoint} is not a ballsight checkpoint: give a .pt file that training wrote") from error
    return saved


def load_network(checkpoint: Path) -> Yolobr:
    network = Yolobr()
    network.load_state_dict(_read(checkpoint)["network"])
    return network.eval()


def fit(draw: Draw, recipe: Recipe, checkpoint: Path, start: Yolobr | None = None) -> Yolobr:
    """Train from nothing, or go on from `start`; on the GPU if there is one. An existing `checkpoint` is resumed."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    on_gpu = device.type == "cuda"
    torch.manual_seed(recipe.seed)
    torch.backends.cudnn.benchmark = True
    network = (start or Yolobr()).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    network.train(recipe.rate > FINE_TUNING_RATE)  # one court's statistics would spoil the batch normalisation
    peak_rate = LEARNING_RATE * (recipe.batch / 64) ** 0.3 * recipe.rate
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=on_gpu)
    first = 0
    if checkpoint.exists():
        saved = _read(checkpoint)
        if saved.get("recipe") != asdict(recipe):
            raise InputError(f"{checkpoint} is from a run with other data or options: move it, or choose another --out")
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        first = saved["step"]

    slots = recipe.pool // BATCH
    pool = torch.empty((slots, BATCH, 4, PATCH_PX, PATCH_PX, 3), dtype=torch.uint8, device=device)
    labels = torch.empty((slots, BATCH, MAX_BALLS, 5), device=device)
    # Patches that raise false alarms are drawn again more often.
    priority = torch.zeros((slots, BATCH), device=device)
    steps = range(first, recipe.steps)
    drawings = enumerate(drawn_ahead(draw, recipe.seed, steps[:: recipe.draw_every], pinned=on_gpu))
    for step in (progress := tqdm(steps, "training", recipe.steps, initial=first, mininterval=10)):
        if (step - first) % recipe.draw_every == 0:
            drawn, (patches, balls) = next(drawings)
            pool[drawn % slots].copy_(patches, non_blocking=True)
            labels[drawn % slots].copy_(balls, non_blocking=True)
            priority[drawn % slots] = FRESH_PRIORITY
        shares = priority.flatten().cumsum(0)
        chosen = torch.searchsorted(shares, (1 - torch.rand(recipe.batch, device=device)) * shares[-1])
        images, balls = augment(pool.flatten(0, 1)[chosen], labels.flatten(0, 1)[chosen], step)
        with mixed_precision(device):
            cells = network(images)
        losses, false_alarms = detection_loss(cells, balls)
        priority.view(-1)[chosen] = 1 + (2 * false_alarms).clamp(max=4)
        optimiser.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        cosine = (1 + math.cos(math.pi * step / recipe.steps)) / 2
        optimiser.param_groups[0]["lr"] = peak_rate * min((step + 1) / 200, cosine)
        optimiser.step()
        if step % 200 == 0:
            progress.set_postfix_str("presence, offset, size " + ", ".join(f"{x:.3f}" for x in losses.tolist()), False)
        if (step + 1) % CHECKPOINT_EVERY == 0 or step + 1 == recipe.steps:
            with replacing(checkpoint) as partial:
                states = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
                torch.save(states | {"step": step + 1, "recipe": asdict(recipe)}, partial)
    trained: Yolobr = network.cpu().eval()
    return trained


def augment(patches: Tensor, balls: Tensor, step: int) -> tuple[Tensor, Tensor]:
    """Crop, mirror and transpose a batch, and lay it out as the network's twelve channels."""
    rng = np.random.default_rng(step)
    side = CROPS_PX[step % len(CROPS_PX)]
    for axis in (0, 1):
        start = int(rng.integers(PATCH_PX - side + 1))
        patches = patches.narrow(3 - axis, start, side)
        balls[..., axis] -= start
        if rng.random() < 0.5:
            patches = patches.flip(3 - axis)
            balls[..., axis] = side - 1 - balls[..., axis]
    if rng.random() < 0.5:
        patches = patches.transpose(2, 3)
        balls[..., :2] = balls[..., :2].flip(-1)
    return patches.permute(0, 2, 3, 1, 4).flatten(3).permute(0, 3, 1, 2), balls
