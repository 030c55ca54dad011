"""ONNX Runtime on the CPU."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from polyad_runtime.bundle import NOISE, PIXELS, TOKENS, Bundle
from polyad_runtime.errors import BundleError
from polyad_runtime.machine import describe_processor

_LOG_ERRORS_ONLY = 3
_PICTURES_PER_THREAD = 8  # more outgrow the cache, and a batch's memory would grow with its size

onnxruntime.disable_telemetry_events()  # for an app that loaded the library before Polyad


def open_session(
    model: bytes, threads: int, spin: bool = True, save_optimised: Path | None = None
) -> onnxruntime.InferenceSession:
    """Spinning threads answer sooner, but take the cores from another session that runs in between."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _LOG_ERRORS_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spin)))
    if save_optimised:
        options.optimized_model_filepath = str(save_optimised)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxRuntimeBackend:
    runtime = f"ONNX Runtime {onnxruntime.__version__}"

    def __init__(self, model: bytes, threads: int) -> None:
        self.session = open_session(model, threads)
        self.provider: str = self.session.get_providers()[0]
        self.device = describe_processor()
        self.pictures_per_run, self._threads = _PICTURES_PER_THREAD * threads, threads
        if threads > 1:
            # The layers are too small to share well, so in a batch each thread draws pictures of its own.
            self._alone, self._helpers = open_session(model, 1), ThreadPoolExecutor(threads - 1)

    def run(self, tokens: NDArray[np.int32], noise: NDArray[np.float32]) -> NDArray[np.float32]:
        if not 1 < self._threads <= len(tokens):
            return self.session.run([PIXELS], {TOKENS: tokens, NOISE: noise})[0]
        parts = zip(np.array_split(tokens, self._threads), np.array_split(noise, self._threads), strict=True)
        own, *others = ({TOKENS: some_tokens, NOISE: some_noise} for some_tokens, some_noise in parts)
        pending = [self._helpers.submit(self._alone.run, [PIXELS], inputs) for inputs in others]
        return np.concatenate([self._alone.run([PIXELS], own)[0], *(result.result()[0] for result in pending)])


def open_bundle(bundle: Bundle, threads: int) -> OnnxRuntimeBackend:
    model, shapes = bundle.file(bundle.manifest.model), bundle.manifest.shapes
    try:
        backend = OnnxRuntimeBackend(model, threads)
    except Exception as error:  # its errors share no other base class
        raise BundleError(
            f"{OnnxRuntimeBackend.runtime} cannot load {bundle.folder}: {error}\n"
            "Upgrade onnxruntime, or export the bundle again."
        ) from error
    ends = [*backend.session.get_inputs(), *backend.session.get_outputs()]
    size = shapes.picture_size
    expected = {TOKENS: [shapes.prompt_length], NOISE: [shapes.noise_size], PIXELS: [size, size, 3]}
    if {end.name: end.shape[1:] for end in ends} != expected:
        raise bundle.damaged("the shapes in its manifest are not its model's")
    return backend
