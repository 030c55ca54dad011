"""The CP paper's experiments, on any data and budget: its rank sweep, its schedules, and pretraining on and off."""

from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from msgspec.structs import replace
from typer import Argument, Option

from polyad_export.export import export
from polyad_runtime import Generator
from polyad_runtime.cli.common import make_app, run_app, say
from polyad_runtime.quality.reference import QualityReference
from polyad_runtime.quality.scores import score_all
from polyad_runtime.quality.sources import from_prompts
from polyad_train.backbone import DEFAULT_BACKBONE, fitted_backbone
from polyad_train.cli import options
from polyad_train.config import Settings
from polyad_train.data import CaptionedImages, read_test_data, read_training_data
from polyad_train.data.batches import Batches
from polyad_train.data.shapes import colours_shown
from polyad_train.fit import fit
from polyad_train.hardware import Hardware
from polyad_train.models.cp import CPConfig
from polyad_train.models.gan_int_cls import GanIntClsConfig
from polyad_train.models.gan_int_cls import Generator as Network
from polyad_train.recipes.paper import PaperConfig, Schedule
from polyad_train.run import Run
from polyad_train.validation import BackboneDistance

PAPERS_SAVING = 0.19
_RATIOS, _RATES = (0.25, 0.5, 1.0), (1.7e-4, 1.4e-4)
_SCHEDULES: tuple[Schedule, ...] = ("multistep", "cosine", "fixed")

app = make_app(__doc__)


class Sweep(str, Enum):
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


def describe(settings: Settings) -> dict[str, str]:
    model, recipe = settings.model, settings.recipe
    assert isinstance(recipe, PaperConfig)
    return {
        "Rank ratio": f"{model.cp.rank_ratio:g}" if model.cp else "dense",
        "Weights": f"{count_weights(model) / count_weights(replace(model, cp=None)):.0%}",
        "Schedule": recipe.schedule,
        "Rate": f"{recipe.rate:.1e}",
        "Pretraining": "yes" if recipe.pretraining and model.cp else "no",
    }


def judge(run: Run, test: CaptionedImages, backbone_file: Path | None, reference: Path | None) -> dict[str, str]:
    (model, _), tokenizer, cpu = run.read_model(), run.read_tokenizer(), Hardware("cpu", "fp32")
    torch.manual_seed(0)
    batches = Batches(test.known_to(tokenizer), tokenizer, cpu.device, seed=0)
    backbone = fitted_backbone(run.read_config().settings.recipe.backbone, backbone_file, batches, cpu)
    scores = {"Backbone distance": f"{BackboneDistance(backbone, batches)(model):.0f}"}
    if test.name == "shapes":
        prompts = [captions[0] for captions in test.captions]
        shown = colours_shown(model.draw(tokenizer, prompts, range(len(prompts))))
        scores["Named colour"] = f"{np.mean([one in prompt for one, prompt in zip(shown, prompts, strict=True)]):.0%}"
    if reference:
        against = QualityReference(reference, torch.get_num_threads())
        bundle = Generator.load(export(run, "onnx", "fp32", run.folder.with_name(f"{run.name}-bundle"))[0])
        prompts = [caption.text for caption in against.captions]
        (quality,) = score_all([from_prompts(bundle, prompts, against.manifest.basis.real_images, 0)], against)
        scores |= {"FID": f"{quality.fid:.1f}", "Inception Score": f"{quality.inception_score:.2f}"}
    return scores


@app.command()
def main(
    sweeps: Annotated[list[Sweep], Argument(help="Runs that two sweeps share are trained once.")],
    data: Annotated[str, Option(help="As for edge-train fit.")] = "shapes",
    steps: options.Steps = None,
    epochs: Annotated[float | None, Option(help="The paper trains for 1000.")] = None,
    minutes: options.Minutes = None,
    width: Annotated[int, Option(help="Of the GAN and of the text encoder.")] = 64,
    batch_size: int = 64,
    against: Annotated[Path | None, Option(help="A folder that edge-reference wrote; adds FID and IS.")] = None,
    out: Annotated[Path, Option(help="Where the runs go. The same command resumes them.")] = Path("runs/paper"),
    backbone: str = DEFAULT_BACKBONE,
    backbone_file: options.BackboneFile = None,
    seed: options.Seed = 0,
) -> None:
    """The budget is for each run."""
    model = GanIntClsConfig(width=width, word_size=min(width, 64), **GanIntClsConfig.as_published)
    budget = options.one_budget(steps=steps, epochs=epochs, minutes=minutes)
    dense = Settings(model, PaperConfig(backbone, batch_size), budget, seed)
    train = read_training_data(data, model.size)
    test = read_test_data(data, model.size) or train
    for sweep in sweeps:
        rows = []
        for settings in variations(sweep, dense):
            row = describe(settings)
            run = Run(out / "-".join(row.values()).replace("%", ""), scratch=True)
            if not fit(run, settings, train, Hardware(), backbone_file, say).finished:
                raise SystemExit("Stopped. The same command resumes.")
            rows.append(row | judge(run, test, backbone_file, against))
        lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
        print(
            f"\n{sweep.value} on {train.name}, {budget} each\n",
            *(f"| {' | '.join(line)} |" for line in lines),
            sep="\n",
        )


if __name__ == "__main__":
    run_app(app)
