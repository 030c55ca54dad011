"""The shipped models open, and the documented commands work on them."""

import re
from pathlib import Path

import numpy as np
import pytest

from polyad_runtime import Generator
from polyad_runtime.check import check
from polyad_runtime.fidelity import psnr
from polyad_train.run import Run

ROOT = Path(__file__).parents[1]
MODELS = ROOT / "models"
PROMPTS = (MODELS / "bird-prompts.txt").read_text().splitlines()


@pytest.fixture(scope="module")
def generator():
    return Generator.load(MODELS / "birds-gan-cp")


def test_the_bundle_passes_its_check_and_is_small(generator):
    assert check(generator).passed
    assert sum(path.stat().st_size for path in generator.bundle.folder.rglob("*") if path.is_file()) < 1.5e6


@pytest.mark.parametrize(("name", "least_psnr"), [("birds-gan-student", 35), ("birds-gan", 21)])
def test_the_bundle_draws_what_its_runs_draw(generator, name, least_psnr):
    run = Run(MODELS / name)
    wanted = run.read_model()[0].draw(run.read_tokenizer(), PROMPTS, range(len(PROMPTS)))
    assert psnr(generator.generate_batch(PROMPTS), wanted).mean() > least_psnr


def test_the_bird_takes_the_named_colour(generator):
    red, blue = (
        generator.generate_batch([f"this bird is {colour} all over"] * 16)[:, 24:40, 24:40].mean(axis=(0, 1, 2))
        for colour in ("red", "blue")
    )
    assert (np.argmax(red), np.argmax(blue)) == (0, 2)


def test_the_readmes_python_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1], names)
    assert names["picture"].shape == (64, 64, 3)
