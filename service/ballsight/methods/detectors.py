"""Builds the detector that the settings name."""

from pathlib import Path

from ballsight.common.errors import InputError
from ballsight.config.settings import DetectorSettings
from ballsight.detect.model_file import shipped_model
from ballsight.detect.search import Search


def weights(name: str, given: Path | None, suffix: str = ".onnx") -> Path:
    if not given and not shipped_model(name, suffix).exists():
        raise InputError(
            f"{name} is too large to ship: run ballsight train {name} --data DATA --out FOLDER, "
            f"and set detector.model to FOLDER/{name}{suffix}"
        )
    return given or shipped_model(name, suffix)


def make_search(settings: DetectorSettings, ball_colour: str | None, device: str) -> Search:
    name = settings.name
    if name == "colour":
        from ballsight.methods.colour import ColourSearch

        return ColourSearch(
            (ball_colour,) if ball_colour and "colours" not in settings.model_fields_set else settings.colours
        )
    if name == "adaboost":
        from ballsight.methods.adaboost import CascadeSearch, read_cascade

        return CascadeSearch(read_cascade(weights(name, settings.model, ".json")), differencing=settings.differencing)
    from ballsight.methods.boxes import BoxSearch

    if name == "two-stage" and not settings.model:
        raise InputError(
            "two-stage needs a first stage: set detector.model to a YOLO that Ultralytics exported as ONNX"
        )
    return BoxSearch(name, weights(name, settings.model), device, squeeze=name != "two-stage")
