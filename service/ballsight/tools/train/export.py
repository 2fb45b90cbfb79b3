"""Writes a trained network as ONNX, with conversion, differencing and peak picking in the graph."""

import copy
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from ballsight.detect.model_file import BLOCK_PX, INPUTS, METADATA, OUTPUT, half_precision_path
from ballsight.tools.train.network import CELL_PX, SIZE_UNIT_PX, Yolobr
from ballsight.tools.train.onnx_file import write_onnx

BLOCK_CELLS = BLOCK_PX // CELL_PX
HALF_SLACK = 1 / 32  # TensorRT may round a logit and its block's best differently, and no cell would then be chosen


class _Deployed(nn.Module):
    """uint8 rows of interleaved BGR in; the best cell of each block out, as logit, u, v, diameter."""

    stem_weight: Tensor
    stem_bias: Tensor
    gather: Tensor

    def __init__(self, network: Yolobr, dtype: torch.dtype) -> None:
        super().__init__()
        network = copy.deepcopy(network).eval()
        for layers in list(network.modules()):
            if isinstance(layers, nn.Sequential) and isinstance(layers[1], nn.BatchNorm2d):
                layers[0], layers[1] = nn.utils.fuse_conv_bn_eval(layers[0], layers[1]), nn.Identity()  # type: ignore[type-var]
        stem = network.stem[0].state_dict()
        # A 2x6 kernel over interleaved rows is a 2x2 kernel over colour planes, without a transpose.
        weight = torch.einsum("omyx,mi->oiyx", stem["weight"], network.motion)
        weight = weight.unflatten(1, (len(INPUTS), 3)).permute(0, 1, 3, 4, 2).flatten(3)
        self.register_buffer("stem_weight", weight.to(dtype).contiguous())
        self.register_buffer("stem_bias", stem["bias"].to(dtype))
        self.network, self._slack = network.to(dtype), HALF_SLACK * (dtype == torch.float16)

        # Channels in: chosen, then the chosen cell's outputs. Out: their sums over a block, in pixels.
        centres_px = torch.arange(BLOCK_CELLS) * CELL_PX + (CELL_PX - 1) / 2
        gather = torch.diag(torch.tensor([1, 1, CELL_PX, CELL_PX, SIZE_UNIT_PX]))[..., None, None]
        gather = gather.repeat(1, 1, BLOCK_CELLS, BLOCK_CELLS)
        gather[2, 0], gather[3, 0] = centres_px, centres_px[:, None]
        self.register_buffer("gather", gather.to(dtype))

    def forward(self, background: Tensor, older: Tensor, previous: Tensor, frame: Tensor) -> Tensor:
        # TensorRT takes uint8 only straight into a cast.
        rows = torch.cat([image.to(self.stem_weight.dtype) for image in (background, older, previous, frame)], 1)
        cells = self.network.after_stem(functional.conv2d(rows, self.stem_weight, self.stem_bias, (2, 6)).relu())
        logit = cells[:, :1]
        best = functional.interpolate(functional.max_pool2d(logit, BLOCK_CELLS), scale_factor=float(BLOCK_CELLS))
        chosen = (logit >= best - self._slack if self._slack else logit == best).to(cells.dtype)
        sums = functional.conv2d(torch.cat([chosen, chosen * cells], 1), self.gather, stride=BLOCK_CELLS).float()
        return sums[:, 1:] / sums[:, :1]


def export(network: Yolobr, path: Path) -> None:
    """Write `path` in fp32, for a CPU, and its fp16 twin, for a GPU."""
    examples = {name: torch.zeros((2, 1, 64, 3 * 80), dtype=torch.uint8) for name in INPUTS}
    free_axes = {0: "images", 2: "rows", 3: "row_bytes"}
    for dtype, target in ((torch.float32, path), (torch.float16, half_precision_path(path))):
        write_onnx(_Deployed(network, dtype), examples, OUTPUT, target, free_axes=free_axes, metadata=METADATA)
