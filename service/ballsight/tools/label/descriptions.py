"""What a YOLO data set says of its label files: which class is the ball, and whether rows end in keypoints."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ballsight.common.errors import InputError
from ballsight.common.files import read_text
from ballsight.detect.class_names import ball_classes


class RowLayout(NamedTuple):
    ball_class: int | None = None  # None where every box is a ball
    has_keypoints: bool = False


def read_layout(folder: Path) -> RowLayout:
    """From data.yaml, any other YAML file that has names, or a list of names such as obj.names."""
    paths = sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")], key=lambda path: (path.name != "data.yaml", path))
    for path in paths:
        if isinstance(description := _load(path), dict) and {"names", "kpt_shape"} & description.keys():
            return RowLayout(_ball_class(path, description.get("names")), "kpt_shape" in description)
    for path in [*sorted(folder.glob("*.names")), *folder.glob("classes.txt"), *folder.glob("*/classes.txt")]:
        return RowLayout(_ball_class(path, read_text(path, "list of classes").strip().splitlines()))
    return RowLayout()


def _load(path: Path) -> Any:
    text = read_text(path, "data set description", 100_000)
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is not valid YAML ({' '.join(str(error).split()):.200}): correct it") from error


def _ball_class(path: Path, names: Any) -> int | None:
    by_class = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(by_class, dict) or len(by_class) < 2:
        return None
    if not all(str(number).isdecimal() and isinstance(name, str) for number, name in by_class.items()):
        raise InputError(f"{path} must give each class a number and a name: correct its names")
    balls = ball_classes({int(number): name.strip() for number, name in by_class.items()})
    if len(balls) != 1:
        raise InputError(
            f"{path} must have exactly one class whose last word is 'ball', and has {len(balls)}: rename them"
        )
    return balls[0]
