"""edge-train"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer
from typer import Argument, Option

from polyad_runtime.cli.common import JsonFlag, make_app, report, run_app, say
from polyad_runtime.errors import PolyadError
from polyad_train.budget import Budget

if TYPE_CHECKING:
    from polyad_train.run import Run, TrainingSummary

T = TypeVar("T")

DEFAULT_MINUTES = 15
_INTERRUPTED = 130

RankRatio = Annotated[float | None, Option(help="CP rank over min(inputs, outputs). Default: 1.")]
Form = Annotated[Literal["fast", "exact"] | None, Option(help="The CP form of upsampling. Default: fast.")]
Steps = Annotated[int | None, Option(help="A budget in generator steps.")]
Minutes = Annotated[float | None, Option(help=f"A budget in minutes. Default: {DEFAULT_MINUTES}.")]
BackboneName = Annotated[str | None, Option(help="A timm model's name. Default: timm/resnet18.a1_in1k.")]
BackboneFile = Annotated[Path | None, Option(help="The backbone's weights, in place of the model hub.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to train.")]
Precision = Annotated[Literal["auto", "fp32", "bf16", "fp16"], Option(help="Of the arithmetic.")]
Seed = Annotated[int, Option(help="Of the initial weights and the order of the data.")]

app = make_app("Train and compress text-to-image generators.")


@app.command()
def fit(
    model: Annotated[str, Option(help="The model family.")] = "gan-int-cls",
    cp: Annotated[bool, Option("--cp", help="Use CP layers in place of dense convolutions.")] = False,
    rank_ratio: RankRatio = None,
    form: Form = None,
    width: Annotated[int | None, Option(help="The generator's width. Default: 64.")] = None,
    size: Annotated[int | None, Option(help="The pictures' side in pixels. Default: 64.")] = None,
    recipe: Annotated[str, Option(help="How to train.")] = "fast",
    data: Annotated[str, Option(help="'emoji', or a folder in the CUB layout.")] = "emoji",
    steps: Steps = None,
    epochs: Annotated[float | None, Option(help="A budget in passes over the images.")] = None,
    minutes: Minutes = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: runs/DATA-MODEL[-cp].")] = None,
    reconstruction: Annotated[
        float | None, Option(help="The share of training that is reconstruction, 0 to 1. Default: by the data.")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Images in a step. Default: by the recipe.")] = None,
    backbone: BackboneName = None,
    backbone_file: BackboneFile = None,
    device: Device = "auto",
    precision: Precision = "auto",
    seed: Seed = 0,
    as_json: JsonFlag = False,
) -> None:
    """Train a model on captioned images. The same command resumes an interrupted run."""
    budget = _budget(steps=steps, epochs=epochs, minutes=minutes)
    cp_settings = _given(rank_ratio=rank_ratio, form=form)
    if cp_settings and not cp:
        raise PolyadError("--rank-ratio and --form shape CP layers. Add --cp, or leave them out.")

    from polyad_train.config import Settings
    from polyad_train.data import read_training_data
    from polyad_train.fit import fit as fit_run
    from polyad_train.hardware import Hardware
    from polyad_train.models import FAMILIES
    from polyad_train.models.cp import CPConfig
    from polyad_train.recipes import RECIPES
    from polyad_train.run import RUNS, Run

    model_settings = _given(cp=CPConfig(**cp_settings) if cp else None, width=width, size=size)
    recipe_settings = _given(reconstruction=reconstruction, batch_size=batch_size, backbone=backbone)
    settings = Settings(
        _choose("model", model, FAMILIES)(**model_settings),
        _choose("recipe", recipe, RECIPES)(**recipe_settings),
        budget,
        seed,
    )
    settings.validate()
    hardware = Hardware(device, precision)
    images = read_training_data(data, settings.model.size)
    run = Run(out or RUNS / f"{images.name}-{model.lower()}{'-cp' if cp else ''}")
    _finish(run, fit_run(run, settings, images, hardware, backbone_file, say), as_json)


@app.command()
def compress(
    run: Annotated[Path, Argument(help="A dense run: the teacher.")],
    rank_ratio: RankRatio = None,
    form: Form = None,
    steps: Steps = None,
    minutes: Minutes = None,
    out: Annotated[Path | None, Option(help="The student's run folder. Default: runs/RUN-compressed.")] = None,
    backbone: BackboneName = None,
    backbone_file: BackboneFile = None,
    device: Device = "auto",
    precision: Precision = "auto",
    seed: Seed = 0,
    as_json: JsonFlag = False,
) -> None:
    """Distil a dense run into a CP run. It needs no images, and the same command resumes it."""
    budget = _budget(steps=steps, minutes=minutes)

    from polyad_train.compress import compress as compress_run
    from polyad_train.hardware import Hardware
    from polyad_train.models.cp import CPConfig
    from polyad_train.run import RUNS, Run

    teacher, cp = Run(run), CPConfig(**_given(rank_ratio=rank_ratio, form=form))
    student = Run(out or RUNS / f"{teacher.name}-compressed")
    options = _given(backbone=backbone, backbone_file=backbone_file, seed=seed, say=say)
    _finish(student, compress_run(teacher, student, cp, budget, Hardware(device, precision), **options), as_json)


def _finish(run: "Run", summary: "TrainingSummary", as_json: bool) -> None:
    kept = f"; the weights of step {summary.kept_step:,} scored best" if summary.kept_step < summary.steps else ""
    outcome = (
        f"Trained {run.folder}: {summary.steps:,} steps in {summary.minutes:.1f} minutes{kept}. "
        f"Samples are in {run.samples_folder}."
        if summary.finished
        else f"Stopped and saved {run.folder} at step {summary.steps:,}. The same command resumes it."
    )
    report({"run": str(run.folder), "training": summary}, outcome, as_json)
    if not summary.finished:
        raise typer.Exit(_INTERRUPTED)


def _budget(**amounts: float | None) -> Budget:
    given: dict[Any, float] = _given(**amounts) or {"minutes": DEFAULT_MINUTES}
    if len(given) > 1:
        raise PolyadError(f"Give only one of {', '.join(f'--{unit}' for unit in given)}.")
    ((unit, amount),) = given.items()
    return Budget(amount, unit)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _choose(kind: str, name: str, choices: dict[str, T]) -> T:
    if name.lower() not in choices:
        raise PolyadError(f"There is no {kind} '{name}'. Choose from: {', '.join(choices)}.")
    return choices[name.lower()]


def main() -> None:
    run_app(app, extra="train")
