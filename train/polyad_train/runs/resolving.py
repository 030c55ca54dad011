"""Settle what the user left open: from the run if it resumes, and else from the data and the hardware."""

from collections import Counter
from collections.abc import Callable

import msgspec
from msgspec.structs import asdict, replace

from polyad_runtime.tokenizer import split_words
from polyad_train.backbones.resnet import BackboneFiles, plain_view
from polyad_train.backbones.vit import choose_structure_backbone
from polyad_train.data import CaptionedImages
from polyad_train.data.mirroring import why_not_mirror
from polyad_train.models import family_of
from polyad_train.nn.model import ModelConfig
from polyad_train.recipes.base import Circumstances
from polyad_train.recipes.distillation import DistillationConfig
from polyad_train.recipes.fast import FastConfig
from polyad_train.runs.settings import Settings

_EXTRA_BLOCKS = 2
_LONGEST_PROMPT, _LENGTH_STEP, _MOST_CUT = 256, 8, 0.1


def resolve(settings: Settings, stored: Settings | None, given: Circumstances, log: Callable[[str], None]) -> Settings:
    recipe = settings.recipe.resolve(given, (lambda remark: None) if stored else log)
    model, share = settings.model, recipe.reconstruction if isinstance(recipe, FastConfig) else None
    adversarial = share is not None and share < 1
    defaults = {"extra_blocks": _EXTRA_BLOCKS * (adversarial and not (model.layers or model.cp))}
    defaults |= family_of(model).defaults(adversarial, reconstruction_only=share == 1)
    model = replace(model, **{name: value for name, value in defaults.items() if getattr(model, name) is None})
    lengths = Counter(len(split_words(caption)) for caption in given.data.all_captions())
    model = replace(model, prompt_length=stored.model.prompt_length if stored else _prompt_length(model, lengths))
    if cut := sum(count for length, count in lengths.items() if length > model.prompt_length):
        log(f"{cut:,} of {lengths.total():,} captions are cut after their first {model.prompt_length} words.")
    mirror = settings.mirror if settings.mirror is not None or not stored else stored.mirror
    resolved = replace(settings, model=model, recipe=recipe, mirror=choose_mirroring(mirror, given.data, log))
    if not stored:
        return resolved
    return replace(
        resolved,
        model=as_stored(model, settings.model, stored.model),
        recipe=as_stored(recipe, settings.recipe, stored.recipe),
    )


def resolve_distillation(
    asked: DistillationConfig,
    teacher: Settings,
    stored: Settings | None,
    files: BackboneFiles,
    on_gpu: bool,
    log: Callable[[str], None],
) -> DistillationConfig:
    # Without data it is not used, but what the teacher learnt from it passes on, and the quality scores say so.
    structure, view = getattr(teacher.recipe, "structure_backbone", None), plain_view(teacher.model.size)
    if asked.real_images:  # the teacher's heads and joint embedding know its own view
        structure = choose_structure_backbone(asked.structure_backbone, files, log)
        view = getattr(teacher.recipe, "view", None) or view
    resolved = replace(asked, structure_backbone=structure, view=view)
    if stored and isinstance(stored.recipe, DistillationConfig):
        kept = {name: getattr(stored.recipe, name) for name in ("batch_size", "rate", "adversarial")}
        return replace(
            as_stored(resolved, asked, stored.recipe), target=asked.target, real_images=asked.real_images, **kept
        )
    # On a GPU the first phases converge in a small share of any budget.
    return replace(resolved, batch_size=64, adversarial=0.6) if on_gpu else resolved


def as_stored[Config: msgspec.Struct](resolved: Config, asked: Config, stored: msgspec.Struct) -> Config:
    """What was left open keeps the run's value, whatever the default is now or on this machine."""
    if type(stored) is not type(resolved):
        return resolved
    return replace(resolved, **{name: getattr(stored, name) for name, value in asdict(asked).items() if value is None})


def choose_mirroring(asked: bool | None, data: CaptionedImages, log: Callable[[str], None]) -> bool:
    mirror, reason = data.may_mirror if asked is None else asked, None
    if mirror is None:
        mirror = not (reason := why_not_mirror(data))
    log(
        "Training mirrors the pictures. If left and right matter, give --no-mirror."
        if mirror
        else f"Training does not mirror the pictures{f', as {reason}' if reason else ''}. With --mirror it would."
    )
    return mirror


def _prompt_length(model: ModelConfig, lengths: Counter[int]) -> int:
    """Every call pays for each place, so a few long captions do not lengthen the prompt."""
    for length in range(model.prompt_length, _LONGEST_PROMPT, _LENGTH_STEP):
        if sum(count for own, count in lengths.items() if own > length) <= _MOST_CUT * lengths.total():
            return length
    return _LONGEST_PROMPT
