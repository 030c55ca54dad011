"""The CP paper's experiments, on any data and budget: its rank sweep, its schedules, and pretraining on and off."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import torch
from msgspec.structs import replace
from typer import Argument, Option

from benchmarks.sweep import Against, Data, Laboratory, Out
from benchmarks.tables import Row
from polyad_runtime.cli.common import make_app, run_app
from polyad_train.backbones.resnet import DEFAULT_BACKBONE
from polyad_train.choices import Schedule
from polyad_train.cli import options
from polyad_train.models.gan_int_cls import GanIntClsFamily
from polyad_train.models.gan_int_cls.networks import GanIntClsConfig
from polyad_train.models.gan_int_cls.networks import Generator as Network
from polyad_train.models.gan_int_cls.paper import PaperConfig
from polyad_train.nn.cp import CPConfig
from polyad_train.runs.settings import Settings

PAPERS_SAVING = 0.19
_RATIOS, _RATES = (0.25, 0.5, 1.0), (1.7e-4, 1.4e-4)
_SCHEDULES: tuple[Schedule, ...] = ("multistep", "cosine", "fixed")

app = make_app(__doc__)


class Sweep(StrEnum):
    ranks = "ranks"
    schedules = "schedules"
    pretraining = "pretraining"


def count_weights(model: GanIntClsConfig) -> int:
    with torch.device("meta"):
        return sum(weight.numel() for weight in Network(model).parameters())


def with_ratio(model: GanIntClsConfig, ratio: float) -> GanIntClsConfig:
    return replace(model, cp=CPConfig(ratio, "exact"))


def ratio_for_papers_saving(dense: GanIntClsConfig) -> float:
    wanted = (1 - PAPERS_SAVING) * count_weights(dense)
    return min((step / 8 for step in range(1, 129)), key=lambda r: abs(count_weights(with_ratio(dense, r)) - wanted))


def variations(sweep: Sweep, dense: Settings) -> Iterator[Settings]:
    assert isinstance(dense.model, GanIntClsConfig)
    standard = replace(dense, model=with_ratio(dense.model, 1.0))
    if sweep is Sweep.ranks:
        yield dense
        for ratio in (*_RATIOS, ratio_for_papers_saving(dense.model)):
            yield replace(dense, model=with_ratio(dense.model, ratio))
    elif sweep is Sweep.schedules:
        for rate in _RATES:
            for schedule in _SCHEDULES:
                yield replace(standard, recipe=replace(dense.recipe, schedule=schedule, rate=rate))
    else:
        for pretraining in (True, False):
            yield replace(standard, recipe=replace(dense.recipe, pretraining=pretraining))


def describe(settings: Settings) -> Row:
    model, recipe = settings.model, settings.recipe
    assert isinstance(model, GanIntClsConfig) and isinstance(recipe, PaperConfig)
    return {
        "Rank ratio": f"{model.cp.rank_ratio:g}" if model.cp else "dense",
        "Weights": f"{count_weights(model) / count_weights(replace(model, cp=None)):.0%}",
        "Schedule": recipe.schedule,
        "Rate": f"{recipe.rate:.1e}",
        "Pretraining": "yes" if recipe.pretraining and model.cp else "no",
    }


@app.command()
def main(
    sweeps: Annotated[list[Sweep], Argument(help="Runs that two sweeps share are trained once.")],
    data: Data = "shapes",
    steps: int | None = None,
    epochs: Annotated[float | None, Option(help="The paper trains for 1000.")] = None,
    minutes: float | None = None,
    width: Annotated[int, Option(help="Of the GAN and of the text encoder.")] = 64,
    batch_size: int = 64,
    against: Against = None,
    out: Out = Path("runs/paper"),
    backbone: str = DEFAULT_BACKBONE,
    backbone_file: options.BackboneFile = None,
    seed: options.Seed = 0,
) -> None:
    """The budget is for each run."""
    model = GanIntClsConfig(width=width, word_size=min(width, 64), **GanIntClsFamily.as_published)
    budget = options.BudgetOptions(steps, epochs, minutes).budget()
    dense = Settings(model, PaperConfig(batch_size, backbone=backbone), budget, seed)
    laboratory = Laboratory(data, model.size, out, backbone, backbone_file, against)
    for sweep in sweeps:
        laboratory.sweep(sweep.value, ((describe(settings), settings) for settings in variations(sweep, dense)))


if __name__ == "__main__":
    run_app(app)
