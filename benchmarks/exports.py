"""Time Polyad's exports of the dense and CP generators side by side with a plain export of the dense one.

    python benchmarks/exports.py [--threads N] [--batch N] [RUN ...]

Without runs it trains each form on `emoji` for a few steps: latency does not depend on the weights.
"""

import argparse
import contextlib
import tempfile
from pathlib import Path

import torch

from polyad_export.export import export
from polyad_export.onnx_graph import trace
from polyad_export.prepare import PixelGraph
from polyad_runtime import Generator
from polyad_runtime.backends.onnx_runtime import OnnxRuntimeBackend
from polyad_runtime.bundle import NOISE, PIXELS, TOKENS
from polyad_runtime.latency import workload
from polyad_runtime.timing import time_interleaved
from polyad_train.budget import Budget
from polyad_train.config import Settings
from polyad_train.data import read_training_data
from polyad_train.fit import fit
from polyad_train.hardware import Hardware
from polyad_train.models.cp import CPConfig
from polyad_train.models.gan_int_cls import GanIntClsConfig
from polyad_train.recipes.fast import FastConfig
from polyad_train.run import Run

FORMS = {"dense": None, "cp-exact": CPConfig(form="exact"), "cp-fast": CPConfig(form="fast")}


def train_briefly(name: str, folder: Path) -> Run:
    run = Run(folder / name)
    settings = Settings(GanIntClsConfig(cp=FORMS[name]), FastConfig(batch_size=16), Budget(10, "steps"))
    with contextlib.chdir(folder):  # keeps the user's latest run the latest
        fit(run, settings, read_training_data("emoji", settings.model.size), Hardware())
    return run


def plain_export(run: Run, bundle: Path, threads: int) -> Generator:
    """torch's own export, with batch norm folded, behind the same tokenizer, noise and rounding."""
    model, _ = run.read_model()
    example = {TOKENS: torch.ones(2, run.read_tokenizer().length, dtype=torch.int32), NOISE: model.random_noise(2)}
    generator = Generator.load(bundle, threads)
    generator.backend = OnnxRuntimeBackend(trace(PixelGraph(model), example, [PIXELS]).SerializeToString(), threads)
    return generator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, help="the first is the baseline")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--batch", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        runs = [Run(path) for path in options.runs] or [train_briefly(name, folder) for name in FORMS]
        bundles = {
            f"{run.name}, {precision}": export(run, "onnx", precision, folder / f"{number}-{precision}")[0]
            for number, run in enumerate(runs)
            for precision in ("fp32", "int8")
        }
        generators = {f"{runs[0].name}, plain fp32": plain_export(runs[0], folder / "0-fp32", options.threads)}
        generators |= {name: Generator.load(bundle, options.threads) for name, bundle in bundles.items()}
        timings = time_interleaved([workload(one, options.batch) for one in generators.values()], seconds=3)
    backend = next(iter(generators.values())).backend
    print(f"{backend.device}, {backend.runtime}, threads {options.threads}, batch {options.batch}\n")
    print("| Export | p50 ms | p99 ms | Speed-up | In integer kernels |\n|---|---|---|---|---|")
    for (name, generator), timing in zip(generators.items(), timings, strict=True):
        speed_up, share = timings[0].p50_ms / timing.p50_ms, generator.bundle.manifest.arithmetic.integer_share
        print(f"| {name} | {timing.p50_ms:.2f} | {timing.p99_ms:.2f} | {speed_up:.1f}x | {share:.1%} |")


if __name__ == "__main__":
    main()
