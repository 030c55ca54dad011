"""edge-train"""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer
from typer import Option

from polyad_runtime.cli.common import JsonFlag, make_app, report, run_app, say
from polyad_runtime.errors import PolyadError

T = TypeVar("T")

DEFAULT_MINUTES = 15
_INTERRUPTED = 130

app = make_app("Train text-to-image generators.")


@app.callback()
def _keep_subcommands() -> None:
    pass


@app.command()
def fit(
    model: Annotated[str, Option(help="The model family.")] = "gan-int-cls",
    cp: Annotated[bool, Option("--cp", help="Use CP layers in place of dense convolutions.")] = False,
    rank_ratio: Annotated[float | None, Option(help="CP rank over min(inputs, outputs). Default: 1.")] = None,
    form: Annotated[Literal["fast", "exact"] | None, Option(help="The CP form of upsampling. Default: fast.")] = None,
    width: Annotated[int | None, Option(help="The generator's width. Default: 64.")] = None,
    size: Annotated[int | None, Option(help="The pictures' side in pixels. Default: 64.")] = None,
    recipe: Annotated[str, Option(help="How to train.")] = "fast",
    data: Annotated[str, Option(help="'emoji', or a folder in the CUB layout.")] = "emoji",
    steps: Annotated[int | None, Option(help="A budget in generator steps.")] = None,
    epochs: Annotated[float | None, Option(help="A budget in passes over the images.")] = None,
    minutes: Annotated[float | None, Option(help=f"A budget in minutes. Default: {DEFAULT_MINUTES}.")] = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: runs/DATA-MODEL[-cp].")] = None,
    reconstruction: Annotated[
        float | None, Option(help="The share of training that is reconstruction, 0 to 1. Default: by the data.")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Images in a step. Default: by the recipe.")] = None,
    backbone: Annotated[str | None, Option(help="A timm model's name. Default: timm/resnet18.a1_in1k.")] = None,
    backbone_file: Annotated[Path | None, Option(help="The backbone's weights, in place of the model hub.")] = None,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to train.")] = "auto",
    precision: Annotated[Literal["auto", "fp32", "bf16", "fp16"], Option(help="Of the arithmetic.")] = "auto",
    seed: Annotated[int, Option(help="Of the initial weights and the order of the data.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Train a model on captioned images. The same command resumes an interrupted run."""
    budgets = _given(steps=steps, epochs=epochs, minutes=minutes) or {"minutes": DEFAULT_MINUTES}
    if len(budgets) > 1:
        raise PolyadError("Give one of --steps, --epochs and --minutes, not several.")
    cp_settings = _given(rank_ratio=rank_ratio, form=form)
    if cp_settings and not cp:
        raise PolyadError("--rank-ratio and --form shape CP layers. Add --cp, or leave them out.")

    from polyad_train.budget import Budget
    from polyad_train.config import Settings
    from polyad_train.data import read_training_data
    from polyad_train.fit import fit as fit_run
    from polyad_train.hardware import Hardware
    from polyad_train.models import FAMILIES
    from polyad_train.models.gan_int_cls import CPConfig
    from polyad_train.recipes import RECIPES
    from polyad_train.run import RUNS, Run

    unit: Any = next(iter(budgets))
    settings = Settings(
        _choose("model", model, FAMILIES)(cp=CPConfig(**cp_settings) if cp else None, **_given(width=width, size=size)),
        _choose("recipe", recipe, RECIPES)(
            **_given(reconstruction=reconstruction, batch_size=batch_size, backbone=backbone)
        ),
        Budget(budgets[unit], unit),
        seed,
    )
    settings.validate()
    hardware = Hardware(device, precision)
    images = read_training_data(data, settings.model.size)
    run = Run(out or RUNS / f"{images.name}-{model}{'-cp' if cp else ''}")
    summary = fit_run(run, settings, images, hardware, backbone_file, say)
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


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _choose(kind: str, name: str, choices: dict[str, T]) -> T:
    if name.lower() not in choices:
        raise PolyadError(f"There is no {kind} '{name}'. Choose from: {', '.join(choices)}.")
    return choices[name.lower()]


def main() -> None:
    run_app(app, extra="train")
