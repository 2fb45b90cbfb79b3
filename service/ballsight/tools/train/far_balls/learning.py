"""The network that centres a far ball, and its training."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from ballsight.detect.far_centring import FREEDOM, INPUT, OUTPUT, PATCH_PX
from ballsight.flight.measurements import SHARED_DIAMETERS, SHARED_FLOOR_PX
from ballsight.tools.train.far_balls.pairs import PAIRS
from ballsight.tools.train.fit import Draw, Recipe, drawn_ahead, mixed_precision
from ballsight.tools.train.onnx_file import write_onnx

LEARNING_RATE = 2e-3  # at 256 pairs a step
FLOOR_PX, USUAL_PX = 0.02, 0.15  # of the stated error; without a floor, the clearest balls would rule the training
QUIET_LEVELS = 3.0  # the least contrast that a patch is scaled by
# From (background, two before, one before, now) to the frame and its three differences.
MOTION = torch.kron(torch.tensor([[0, 0, 0, 0.5], [0, 0, -1, 1], [0, -1, 0, 1], [-1, 0, 0, 1]]), torch.eye(3))


class FarCentres(nn.Module):
    """Maps patches to u and v from their middle, and the scale of their error."""

    motion: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("motion", MOTION[..., None, None])
        layers: list[nn.Module] = []
        for inputs, outputs, side, stride in ((12, 48, 4, 2), (48, 48, 1, 1), (48, 48, 3, 1), (48, 48, 3, 1)):
            layers += [nn.Conv2d(inputs, outputs, side, stride, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
        self.body = nn.Sequential(*layers, nn.Flatten(), nn.Linear(48 * 9, 96, False), nn.BatchNorm1d(96), nn.ReLU())
        self.level = nn.Linear(4, 96)
        self.head = nn.Sequential(nn.Linear(96, 96), nn.ReLU(), nn.Linear(96, 3))

    def forward(self, patches: Tensor) -> Tensor:
        planes = nn.functional.conv2d(patches.float().permute(0, 1, 4, 2, 3).flatten(1, 2), self.motion)
        # A centre does not depend on the contrast, so the layers are spared its range.
        means = planes.mean(dim=(2, 3), keepdim=True)
        planes = planes - means
        contrast = planes[:, :, 4:-4, 4:-4].abs().mean(dim=(1, 2, 3), keepdim=True) + QUIET_LEVELS
        with mixed_precision(patches.device, self.training):
            features = self.body((planes / contrast).contiguous(memory_format=torch.channels_last))
        levels = torch.cat([means[:, :3] / 64 - 1, contrast.log() - 2], 1).flatten(1)
        found = self.head(features.float() + self.level(levels))
        return torch.cat([found[:, :2], FLOOR_PX + USUAL_PX * found[:, 2:].clamp(max=3).exp()], 1)


def pair_loss(found: Tensor, balls: Tensor) -> Tensor:
    """The tracker's own model of a pair's errors: what the eyes share, such as shading, costs no depth."""
    errors_px, scales_px = found[..., :2] - balls[..., :2], found[..., 2:]
    apart_px2 = scales_px.square().sum(1)
    shared_px = SHARED_FLOOR_PX + SHARED_DIAMETERS * balls[:, 0, 2:] + scales_px.detach().amax(1)
    apart = (errors_px[:, 0] - errors_px[:, 1]).square() / apart_px2
    together = errors_px.mean(1).square() / (shared_px.square() + apart_px2.detach() / 4)
    misfit = (FREEDOM + 1) / 2 * ((apart / FREEDOM).log1p() + (together / FREEDOM).log1p())
    return (misfit + apart_px2.log() / 2).mean()


def fit(draw: Draw, recipe: Recipe, path: Path) -> None:
    """On the GPU if there is one. The model is written to `path` as it goes."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(recipe.seed)
    network = FarCentres().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    slots = recipe.pool // PAIRS
    pool = torch.empty((slots, PAIRS, 2, 4, PATCH_PX, PATCH_PX, 3), dtype=torch.uint8, device=device)
    labels = torch.empty((slots, PAIRS, 2, 3), device=device)
    drawings = enumerate(drawn_ahead(draw, recipe.seed, range(0, recipe.steps, recipe.draw_every)))
    for step in (progress := tqdm(range(recipe.steps), "training", mininterval=10)):
        if step % recipe.draw_every == 0:
            drawn, (patches, balls) = next(drawings)
            pool[drawn % slots], labels[drawn % slots] = patches, balls
        chosen = torch.randint(min(drawn + 1, slots) * PAIRS, (recipe.batch,), device=device)
        patches, balls = pool.flatten(0, 1)[chosen], labels.flatten(0, 1)[chosen]
        loss = pair_loss(network(patches.flatten(0, 1)).unflatten(0, (-1, 2)), balls)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        rate = min((step + 1) / 500, (1 + math.cos(math.pi * step / recipe.steps)) / 2)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (recipe.batch / 256) ** 0.3 * recipe.rate * rate
        optimiser.step()
        if step % 200 == 0:
            progress.set_postfix_str(f"loss {loss.item():.3f}", False)
        if (step + 1) % 2000 == 0 or step + 1 == recipe.steps:
            export(network, path)


def export(network: FarCentres, path: Path) -> None:
    copy = FarCentres()
    copy.load_state_dict(network.state_dict())
    example = torch.zeros((2, 4, PATCH_PX, PATCH_PX, 3), dtype=torch.uint8)
    write_onnx(copy, {INPUT: example}, OUTPUT, path, free_axes={0: "patches"})
