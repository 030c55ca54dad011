"""A run with random weights: its latency is that of a trained one, and its pictures are noise."""

from pathlib import Path

import torch
from msgspec.structs import replace

from polyad_train.average import WeightAverage
from polyad_train.data.batches import CaptionBatches
from polyad_train.run import Run, TrainingSummary


def write_widened(source: Run, folder: Path) -> Run:
    """Like `source`, with twice the channels and rank in every layer."""
    config, tokenizer, prompts = source.read_config(), source.read_tokenizer(), source.read_prompts()
    narrow = config.settings.model
    layers = {
        name: replace(plan, channels=2 * plan.channels, rank=2 * plan.rank) for name, plan in narrow.plan().items()
    }
    settings = replace(config.settings, model=replace(narrow, layers=layers))
    torch.manual_seed(0)
    average = WeightAverage(settings.model.build(tokenizer.vocabulary))
    average.recompute_statistics(CaptionBatches([prompts], tokenizer, torch.device("cpu"), seed=0), settings.model.size)
    run = Run(folder, scratch=True)
    with run.claim(replace(config, settings=settings), list(tokenizer.vocabulary), prompts):
        run.write_model(average.model, TrainingSummary(0, 0, 0, finished=True, hardware="none"))
    return run
