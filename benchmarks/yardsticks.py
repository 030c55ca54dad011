"""What a bundle's time means on this core: beside a dense int8 convolution, and beside the first release's bundle."""

import io
import subprocess
import tarfile
from pathlib import Path

import msgspec
import torch
from torch.utils.flop_counter import FlopCounterMode

from polyad_runtime import Generator
from polyad_runtime.backends.timing import time_interleaved
from polyad_runtime.bench.latency import workload
from polyad_runtime.bench.layer_timing import convolution_call
from polyad_runtime.bundle import Bundle
from polyad_runtime.tokenizer import PAD
from polyad_train.nn.model import ModelConfig
from polyad_train.runs.settings import settings_schema

_RELEASE, _RELEASED_BUNDLE, _RELEASED_MS = "d7f7c28", "models/birds-time-cp", 0.7
_KERNEL, _SIDE, _CHANNELS = 3, 32, 128


def model_config(bundle: Bundle) -> ModelConfig:
    return msgspec.convert(bundle.manifest.provenance["settings"], settings_schema()).model


def model_multiply_adds(bundle: Bundle) -> float:
    """The mean over the reference prompts, counted in torch: the graph's work on padding and on zeros earns nothing."""
    model = model_config(bundle).build(bundle.tokenizer().vocabulary).eval().requires_grad_(False)
    references = bundle.references()
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        for reference in references:
            model(torch.tensor([[token for token in reference.tokens if token != PAD]]), model.random_noise(1))
    return counter.get_total_flops() / 2 / len(references)


def released_bundle(folder: Path) -> Path | None:
    """Unpacked from git into `folder`. None in a copy without that history."""
    try:
        archive = subprocess.run(["git", "archive", _RELEASE, _RELEASED_BUNDLE], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder / _RELEASED_BUNDLE


def compare_with_yardsticks(bundle: Path, released: Path | None, seconds: float) -> str:
    """Timed side by side, at batch 1 on one thread."""
    generator, convolution = Generator.load(bundle), convolution_call(_KERNEL, _SIDE, _CHANNELS, _CHANNELS)
    calls = [workload(generator), lambda _: convolution(), *([workload(Generator.load(released))] if released else [])]
    own, dense, *earlier = (timing.p50_ms for timing in time_interleaved(calls, seconds))
    count = model_multiply_adds(generator.bundle)
    rate, dense_rate = count / own / 1e6, (_KERNEL * _SIDE * _CHANNELS) ** 2 / dense / 1e6
    lines = [
        f"{bundle.name} takes {generator.bundle.size() / 1e6:.2f} MB, and {own:.3f} ms for {count / 1e6:.0f} M "
        f"multiply-adds: {rate:.0f} G a second, {rate / dense_rate:.0%} of a dense int8 layer's {dense_rate:.0f} G."
    ]
    lines += [
        f"The birds-time-cp of {_RELEASE} takes {time:.3f} ms. Where that takes {_RELEASED_MS} ms, "
        f"{bundle.name} would take {own * _RELEASED_MS / time:.3f} ms."
        for time in earlier
    ]
    return "\n".join(lines)
