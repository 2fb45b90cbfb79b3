"""Tracks a stereo camera's image topics through the library, and publishes as `ballsight run` does."""

import json
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosidl_runtime_py.utilities import get_message

from ballsight import InputError, Tracker
from ballsight_proto import DEFAULT_ENDPOINT

PARAMETERS = {"config": "", "endpoint": DEFAULT_ENDPOINT, "device": "auto"}
EYES = "left", "right"
# How many channels each encoding has, and which of them are blue, green and red.
ENCODINGS = {
    "bgr8": (3, np.s_[:]),
    "bgra8": (4, np.s_[:3]),
    "rgb8": (3, np.s_[::-1]),
    "rgba8": (4, np.s_[2::-1]),
    "mono8": (1, np.s_[:]),
}
SAME_INSTANT_NS = 1_000_000


def pixels_of(image: Any) -> np.ndarray:
    if image.encoding not in ENCODINGS:
        raise InputError(f"the images are {image.encoding}: publish one of {', '.join(ENCODINGS)}")
    count, channels = ENCODINGS[image.encoding]
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)
    return rows[:, : image.width * count].reshape(image.height, image.width, count)[..., channels]


def as_file(info: Any) -> str:
    """With the names that ROS's own calibration files have."""
    matrices = {
        "camera_matrix": info.k,
        "distortion_coefficients": info.d,
        "rectification_matrix": info.r,
        "projection_matrix": info.p,
    }
    keys = {"image_width": info.width, "image_height": info.height, "distortion_model": info.distortion_model or "none"}
    return json.dumps(keys | {name: list(map(float, values)) for name, values in matrices.items()})


class ImageNode(Node):
    def __init__(self) -> None:
        super().__init__("ballsight_tracker")
        self._given = {name: self.declare_parameter(name, value).value for name, value in PARAMETERS.items()}
        self.resources = ExitStack()
        self._folder = Path(self.resources.enter_context(tempfile.TemporaryDirectory()))
        self._tracker: Tracker | None = None
        self._images: dict[str, tuple[int, Any]] = {}
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        for eye in EYES:
            for kind, topic, take in (
                ("Image", "image", self._take_image),
                ("CameraInfo", "camera_info", self._take_info),
            ):
                self.create_subscription(
                    get_message(f"sensor_msgs/msg/{kind}"), f"{eye}/{topic}", partial(take, eye), newest
                )

    def _take_info(self, eye: str, info: Any) -> None:
        if self._tracker:
            return
        (self._folder / eye).write_text(as_file(info))
        files = [self._folder / one for one in EYES]
        if all(path.exists() for path in files):
            given = self._given
            tracker = Tracker(
                given["config"] or None, device=given["device"], publish=given["endpoint"], calibration=files
            )
            self._tracker = self.resources.enter_context(tracker)

    def _take_image(self, eye: str, image: Any) -> None:
        self._images[eye] = image.header.stamp.sec * 10**9 + image.header.stamp.nanosec, image
        if not self._tracker or len(self._images) < len(EYES):
            return
        (t_ns, left), (t_right_ns, right) = (self._images[one] for one in EYES)
        if abs(t_ns - t_right_ns) < SAME_INSTANT_NS:
            self._images.clear()
            try:
                age_ns = self.get_clock().now().nanoseconds - t_ns
                self._tracker.step((pixels_of(left), pixels_of(right)), time.monotonic_ns() - age_ns)
            except InputError as error:
                self.get_logger().error(f"a frame was not tracked: {error}", throttle_duration_sec=5)


def main() -> None:
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException), (node := ImageNode()).resources:
        rclpy.spin(node)
