"""The shipped models open, and the documented commands work on them."""

import re
from pathlib import Path

import numpy as np
import pytest

from polyad_runtime import Generator, PromptError
from polyad_runtime.bundle.fidelity import psnr
from polyad_runtime.check import check
from polyad_runtime.pictures import shrink
from polyad_train.models.time.captions import PictureCaptioner
from polyad_train.runs.heads import read_heads
from polyad_train.runs.run import Run

ROOT = Path(__file__).parents[1]
MODELS = ROOT / "models"
PROMPTS = (MODELS / "bird-prompts.txt").read_text().splitlines()


@pytest.fixture(scope="module", params=["birds-gan", "birds-time", "birds-time-256"])
def family(request):
    return request.param


@pytest.fixture(scope="module")
def generator(family):
    return Generator.load(MODELS / f"{family}-cp")


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_the_bundle_passes_its_check_and_is_small(generator, family):
    assert check(generator).passed
    assert size_of(generator.bundle.folder) < {"birds-gan": 1.5e6, "birds-time": 3e6, "birds-time-256": 4e6}[family]


@pytest.mark.parametrize(
    ("bundle", "name", "least_psnr"),
    [
        ("birds-gan-cp", "birds-gan-student", 35),
        ("birds-gan-cp", "birds-gan", 20),
        ("birds-time-cp", "birds-time-student", 35),
        ("birds-time-cp", "birds-time", 18),
        ("birds-time-256-cp", "birds-time-256-student", 35),
        ("birds-time-256-cp", "birds-time-256", 18),
    ],
)
def test_the_bundle_draws_what_its_runs_draw(bundle, name, least_psnr):
    generator, run = Generator.load(MODELS / bundle), Run(MODELS / name)
    wanted = run.read_model()[0].draw(run.read_tokenizer(), PROMPTS, range(len(PROMPTS)))
    assert psnr(generator.generate_batch(PROMPTS, variety=1), wanted).mean() > least_psnr


def test_the_bird_takes_the_named_colour(generator):
    pictures = (shrink(generator.generate_batch([f"this bird is {one} all over"] * 16), 64) for one in ("red", "blue"))
    red, blue = (own[:, 24:40, 24:40].mean(axis=(0, 1, 2)) for own in pictures)
    assert (np.argmax(red), np.argmax(blue)) == (0, 2)


@pytest.mark.parametrize("pattern", ["{}", "{} bird"])
@pytest.mark.parametrize(("channel", "colour"), [(0, "red"), (2, "blue")])
def test_a_colour_word_paints_the_bird_and_not_the_background(generator, pattern, channel, colour):
    small = shrink(generator.generate_batch([pattern.format(colour)] * 16), 64).astype(float)
    excess = small[..., channel] - small.mean(3)
    assert excess[:, 24:40, 28:44].mean() > 20 and excess[:, :12, :16].mean() < 0.4 * excess[:, 24:40, 28:44].mean()


def test_the_bundle_reads_everyday_words(generator):
    assert generator.tokenize("a crimson birdie").tokens == generator.tokenize("a red bird").tokens
    assert generator.examples == PROMPTS
    with pytest.raises(PromptError, match=r'"dog".* bird, black'):
        generator.generate("a photo of a dog")


def test_a_teacher_is_small_and_keeps_its_joint_embedding(family, generator):
    run = Run(MODELS / family)
    assert size_of(run.folder) < 20e6 and "embedder" in read_heads(run, run.read_config().settings.recipe)
    assert run.weights_path.stat().st_size < (16e6 if family == "birds-gan" else 12e6)
    assert run.read_config().settings.model.size == generator.bundle.manifest.shapes.picture_size


@pytest.mark.parametrize(("channel", "colour"), [(0, "red"), (2, "blue")])
def test_a_negated_colour_is_not_drawn(channel, colour):
    generator = Generator.load(MODELS / "birds-gan-cp")
    pictures = (generator.generate_batch([f"a bird that is {one}"] * 16) for one in (colour, f"not {colour}"))
    middles = [own[:, 24:40, 28:44].mean(axis=(0, 1, 2)) for own in pictures]
    named, negated = (middle[channel] - middle.mean() for middle in middles)
    assert named > 20 and negated < 0.4 * named


def test_time_captions_what_its_bundle_draws():
    colours, generator = ["red", "yellow", "blue", "black"], Generator.load(MODELS / "birds-time-cp")
    pictures = generator.generate_batch([f"this bird is {colour} with a short beak" for colour in colours])
    run = Run(MODELS / "birds-time")
    captions = PictureCaptioner(run.read_model()[0], run.read_tokenizer()).caption(pictures)
    assert all(colour in caption.split() for colour, caption in zip(colours, captions, strict=True))


def test_the_readmes_python_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1], names)
    assert names["picture"].shape == (64, 64, 3)
