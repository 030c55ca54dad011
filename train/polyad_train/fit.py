"""Train a model from captioned images: everything between the settings and the loop."""

from collections.abc import Callable
from pathlib import Path

import torch
from msgspec.structs import replace

from polyad_runtime.errors import PolyadError
from polyad_runtime.files import sha256
from polyad_runtime.tokenizer import Tokenizer
from polyad_train.claim import claimed
from polyad_train.config import DataSummary, Settings
from polyad_train.cp_fit import copy_what_fits
from polyad_train.data import CaptionedImages
from polyad_train.data.batches import Batches
from polyad_train.data.vocabulary import build_vocabulary, sample_distinct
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
    source: Run | None = None,
) -> TrainingSummary:
    """Start the run, or resume it if it exists. With a `source`, whose model the settings have, it is fine-tuned."""
    settings.validate()
    say(data.describe())
    if len(data.images) < 2:
        raise PolyadError(f"Training needs at least 2 images, and {data.name} has {len(data.images)}.")
    data = data.recognised_by(hardware.team.as_leader(run.read_fingerprint))
    summary = DataSummary(data.name, len(data.images), data.count_captions(), data.fingerprint(), data.terms, data.fit)
    vocabulary = build_vocabulary(data.all_captions())
    if source:
        if run.folder.resolve() == source.folder.resolve():
            raise PolyadError("A fine-tuned run needs a folder of its own. Choose another --out.")
        start = source.read_model()[0]
        settings = replace(settings, start=sha256(source.weights_path.read_bytes()))
        summary = summary.with_terms(source.read_config().data.terms)
        vocabulary = list(dict.fromkeys([*source.read_tokenizer().vocabulary, *vocabulary]))
    settings = _resolve(settings, data, say)
    assert not isinstance(settings.recipe, DistillationConfig)

    prompts = sample_distinct(data.all_captions(), _STORED_PROMPTS, settings.seed)
    config = RunConfig(settings=settings, data=summary)
    with claimed(run, config, vocabulary, prompts, data.left_out, hardware.team, say) as vocabulary:
        torch.manual_seed(settings.seed)
        model = hardware.place(settings.model.build(vocabulary))
        batches = Batches(data, Tokenizer(vocabulary, settings.model.prompt_length), hardware.device, settings.seed)
        phases = settings.recipe.phases(settings.model, model, batches, hardware, backbone_file)
        if source:  # after the recipe's own initialisation; only new words' embeddings keep theirs
            copy_what_fits(model, start)
        return Loop(run, settings, model, phases, batches, hardware, observe).train(say)


def _resolve(settings: Settings, data: CaptionedImages, say: Callable[[str], None]) -> Settings:
    """Settle what the user left to the data."""
    assert not isinstance(settings.recipe, DistillationConfig), "call compress"
    recipe, remark = settings.recipe.resolve(data, fine_tuning=settings.start is not None)
    if remark:
        say(remark)
    model = settings.model
    if isinstance(model, TimeConfig) and model.sentence_vector is None:
        # With no discriminator the words must give the whole outline, which attention at 32 px is too late for.
        model = replace(model, sentence_vector=isinstance(recipe, FastConfig) and recipe.reconstruction == 1)
    return replace(settings, model=model, recipe=recipe)
