"""Prints the JSON Schema of the state and the pose: python -m ballsight_proto.schema"""

import json

from pydantic.json_schema import models_json_schema

from ballsight_proto.messages import BallState, BasePose


def schema() -> str:
    models = models_json_schema([(BallState, "serialization"), (BasePose, "validation")], title="ballsight")
    return json.dumps(models[1], indent=1)


if __name__ == "__main__":
    print(schema())
