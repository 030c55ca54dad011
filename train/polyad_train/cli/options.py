"""What the commands of edge-train share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from polyad_runtime.cli.common import report
from polyad_runtime.errors import PolyadError
from polyad_train.budget import Budget

if TYPE_CHECKING:
    from polyad_train.run import Run, TrainingSummary

DEFAULT_MINUTES = 15
_INTERRUPTED = 130

RankRatio = Annotated[float | None, Option(help="CP rank over min(inputs, outputs). Default: 1.")]
Form = Annotated[Literal["fast", "exact"] | None, Option(help="The CP form of upsampling. Default: by the recipe.")]
Steps = Annotated[int | None, Option(help="A budget in generator steps.")]
Minutes = Annotated[float | None, Option(help=f"A budget in minutes. Default: {DEFAULT_MINUTES}.")]
BackboneName = Annotated[str | None, Option(help="A timm model's name. Default: timm/resnet18.a1_in1k.")]
BackboneFile = Annotated[Path | None, Option(help="The backbone's weights, in place of the model hub.")]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to train.")]
Precision = Annotated[Literal["auto", "fp32", "bf16", "fp16"], Option(help="Of the arithmetic.")]
Seed = Annotated[int, Option(help="Of the initial weights and the order of the data.")]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def one_budget(**amounts: float | None) -> Budget:
    chosen: dict[Any, float] = given(**amounts) or {"minutes": DEFAULT_MINUTES}
    if len(chosen) > 1:
        raise PolyadError(f"Give only one of {', '.join(f'--{unit}' for unit in chosen)}.")
    ((unit, amount),) = chosen.items()
    return Budget(amount, unit)


def finish(run: "Run", summary: "TrainingSummary", as_json: bool) -> None:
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
