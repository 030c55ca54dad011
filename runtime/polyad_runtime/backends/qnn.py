"""Qualcomm's provider, which since onnxruntime-qnn 2.0 is a plug-in for a stock ONNX Runtime."""

import platform
import threading
from typing import Any

import onnxruntime

from polyad_runtime.errors import DeviceError

NAME = "QNNExecutionProvider"
# Left to itself the emulator plays an older HTP, for which TIME does not compile.
EMULATED_CHIP, EMULATOR_OPTIONS = "Snapdragon 8 Gen 2", {"soc_model": "43"}

_registering = threading.Lock()


def plugin_device() -> Any | None:
    """The plug-in's OrtEpDevice, an NPU if there is one. None if the plug-in is not installed."""
    try:
        import onnxruntime_qnn  # type: ignore[import-untyped, import-not-found, unused-ignore]
    except ImportError:
        return None
    try:
        with _registering:
            if not _devices():  # the app may have registered it, and a second time is an error
                onnxruntime.register_execution_provider_library(NAME, onnxruntime_qnn.get_library_path())
    except Exception as error:  # its errors share no other base class
        raise DeviceError(
            f"ONNX Runtime {onnxruntime.__version__} cannot start onnxruntime-qnn {onnxruntime_qnn.__version__}: "
            f"{error}\nUpgrade both, or choose the provider cpu."
        ) from error
    if not (devices := _devices()):
        raise DeviceError("onnxruntime-qnn finds no Qualcomm device here. Choose the provider cpu.")
    return max(devices, key=_is_npu)


def is_emulated(device: Any) -> bool:
    return not _is_npu(device) and platform.machine().lower() in ("x86_64", "amd64")


def _devices() -> list[Any]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]


def _is_npu(device: Any) -> bool:
    return bool(device.device.type == onnxruntime.OrtHardwareDeviceType.NPU)
