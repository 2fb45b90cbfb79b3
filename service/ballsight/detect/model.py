"""What a YOLOBR model file takes and gives, and where the shipped one is."""

from pathlib import Path

FORMAT = "1"
INPUTS = ("background", "older", "previous", "frame")  # each uint8 (images, 1, rows, 3 * columns), BGR
OUTPUT = "peaks"  # float32 (images, 4, rows / 16, columns / 16): logit, u and v within the block, diameter
BLOCK_PX = 16


def half_precision_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}-fp16.onnx")


def shipped_model() -> Path:
    package = Path(__file__).resolve().parents[1]
    installed = package / "weights" / "yolobr.onnx"
    return installed if installed.exists() else package.parents[1] / "models" / "yolobr.onnx"
