"""The stock routes by which anyone could run a generator. Each offers its settings, and the fastest is timed."""

import sys

# OpenVINO and NNCF report usage unless this import fails.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
