"""Real-time tennis ball tracking for robots."""

import os

# ONNX Runtime reads this once, at import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenCV reads these once too. They refuse a huge image before it is decoded.
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_WIDTH", "8192")
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_HEIGHT", "8192")
