"""What a controller may tell the service over the side socket."""

from typing import Any

from ballsight.config.settings import InterceptSettings
from ballsight.detect.perception import Perception
from ballsight.pipeline import Pipeline
from ballsight.publish.side import Side


def take_orders(side: Side, pipeline: Pipeline[Perception]) -> None:
    def hit_at(question: dict[str, Any]) -> dict[str, Any]:
        if not (keys := {name: question[name] for name in ("plane_x", "height") if question.get(name) is not None}):
            raise ValueError("it names neither a plane nor a height")
        pipeline.hit_at(InterceptSettings.model_validate(keys))
        return {}

    side.offer("hit_at", hit_at)
