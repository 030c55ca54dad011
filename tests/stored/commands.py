"""The commands that made the stored runs, and what both their making and their test need."""

import shlex
from pathlib import Path

import safetensors.torch
import timm
import torch
from typer.testing import CliRunner

from polyad_train.cli import app

ARCHIVE = Path(__file__).with_name("d7f7c28.tar.xz")
PROMPTS, SEEDS = ["a red disc", "zelda's grün thing"], [0, 1]

_FIT = "fit --data discs --width 4"
_BACKBONE = "--backbone-file backbone.safetensors"  # no --backbone: a run must outlive a change of the default
# Each run's command, its steps, and the step at which it was interrupted, counting those of the text encoder.
RUNS = {
    "gan": (f"{_FIT} {_BACKBONE}", 14, None),
    "gan-cp": (f"{_FIT} --cp --batch-size 4 {_BACKBONE}", 3, 2),
    "time": (f"{_FIT} --model time --batch-size 4 {_BACKBONE}", 4, 6),
    "reconstruction": (f"{_FIT} --cp --reconstruction 1", 3, None),
    "paper": (f"{_FIT} --cp --recipe paper --batch-size 4 {_BACKBONE}", 3, 7),
    "time-paper": (f"{_FIT} --model time --recipe paper --batch-size 4", 2, None),
    "fine-tuned": (f"fit --from runs/reconstruction --data discs --batch-size 4 {_BACKBONE}", 2, None),
    "student": (f"compress runs/gan --data discs --rank-ratio 1 {_BACKBONE}", 5, None),
    "planned-student": (f"compress runs/gan --speedup 1 --latencies layers.json {_BACKBONE}", 4, 2),
}
BUNDLES = ["reconstruction-onnx-int8", "time-onnx-int8"]


def train(name, steps):
    """`edge-train` in this process, which saves importing torch for each run. Gives the exit status and the output."""
    arguments = f"{RUNS[name][0]} --steps {steps} --out runs/{name} --device cpu --precision fp32"
    result = CliRunner().invoke(app, shlex.split(arguments), catch_exceptions=False)
    return result.exit_code, result.output


def write_resnet(folder):
    """Random weights in the shape of the release's default backbone."""
    torch.manual_seed(0)
    safetensors.torch.save_model(timm.create_model("resnet18"), folder / "backbone.safetensors")
