"""Train a model from captioned images: everything between the settings and the loop."""

import random
from collections.abc import Callable
from pathlib import Path

import torch
from msgspec.structs import replace

from polyad_runtime.errors import PolyadError
from polyad_runtime.tokenizer import Tokenizer
from polyad_train.config import DataSummary, Settings
from polyad_train.data import CaptionedImages
from polyad_train.data.batches import Batches
from polyad_train.data.vocabulary import build_vocabulary
from polyad_train.hardware import Hardware
from polyad_train.loop import Loop, Observer
from polyad_train.models.time import TimeConfig
from polyad_train.recipes import DistillationConfig
from polyad_train.recipes.fast import FastConfig
from polyad_train.run import Run, RunConfig, TrainingSummary

_STORED_PROMPTS = 10_000


def fit(
    run: Run,
    settings: Settings,
    data: CaptionedImages,
    hardware: Hardware,
    backbone_file: Path | None = None,
    say: Callable[[str], None] = lambda remark: None,
    observe: Observer | None = None,
) -> TrainingSummary:
    """Start the run, or resume it if it exists."""
    settings.validate()
    assert not isinstance(settings.recipe, DistillationConfig), "call compress"
    captions = data.all_captions()
    say(data.describe())
    if len(data.images) < 2:
        raise PolyadError(f"Training needs at least 2 images, and {data.name} has {len(data.images)}.")
    recipe_config, remark = settings.recipe.resolve(data)
    if remark:
        say(remark)
    settings = replace(settings, recipe=recipe_config)
    if isinstance(settings.model, TimeConfig) and settings.model.sentence_vector is None:
        # With no discriminator the words must give the whole outline, which attention at 32 px is too late for.
        needed = isinstance(recipe_config, FastConfig) and recipe_config.reconstruction == 1
        settings = replace(settings, model=replace(settings.model, sentence_vector=needed))

    summary = DataSummary(data.name, len(data.images), len(captions), data.fingerprint(), data.terms)
    vocabulary = build_vocabulary(captions)
    distinct = list(dict.fromkeys(captions))
    prompts = random.Random(settings.seed).sample(distinct, min(len(distinct), _STORED_PROMPTS))
    with run.claim(RunConfig(settings=settings, data=summary), vocabulary, prompts):
        if data.left_out:
            run.left_out_path.write_text("\n".join(data.left_out) + "\n", encoding="utf-8")
            say(f"Every image that was left out is named in {run.left_out_path}.")
        torch.manual_seed(settings.seed)
        model = hardware.place(settings.model.build(vocabulary))
        batches = Batches(data, Tokenizer(vocabulary, settings.model.prompt_length), hardware.device, settings.seed)
        phases = recipe_config.phases(settings.model, model, batches, hardware, backbone_file)
        return Loop(run, settings, model, phases, batches, hardware, observe).train(say)
