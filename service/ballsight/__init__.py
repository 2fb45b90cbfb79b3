"""Real-time tennis ball tracking for robots."""

import os

# ONNX Runtime reads this once, at import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
