"""The TIME paper's ablations, on any data and budget: attention, the model's parts, and the hinge's schedule."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, get_args

from msgspec.structs import replace
from typer import Argument, Option

from benchmarks.sweep import Against, Data, Laboratory, Out
from benchmarks.tables import Row
from polyad_runtime.cli.common import make_app, run_app
from polyad_train.backbones.resnet import DEFAULT_BACKBONE
from polyad_train.choices import Hinge
from polyad_train.cli import options
from polyad_train.data import CaptionedImages
from polyad_train.data.builtin.shapes import share_named
from polyad_train.models.time.captions import PictureCaptioner, bleu_4
from polyad_train.models.time.networks import AttentionPlan, TimeConfig
from polyad_train.models.time.paper import TimePaperConfig
from polyad_train.runs.run import Run
from polyad_train.runs.settings import Settings

_HEADS_AND_LAYERS = (1, 1), (4, 1), (4, 2), (4, 4), (8, 4)  # Table 2
_PARTS = {  # Table 3
    "no captioning": {"captioning": False},
    "sentence vector": {"sentence_vector": True},
    "no 2-D encoding": {"position_encoding": False},
}
_UNCHANGED = "none"

app = make_app(__doc__)


class Sweep(StrEnum):
    standard = "standard"
    attention = "attention"
    parts = "parts"
    hinge = "hinge"


def variations(sweep: Sweep, standard: Settings) -> Iterator[tuple[Row, Settings]]:
    changed = {_UNCHANGED: standard}
    if sweep is Sweep.attention:
        for plan in (AttentionPlan(*pair) for pair in _HEADS_AND_LAYERS):
            model = replace(standard.model, attention_32px=plan, attention_64px=plan)
            changed[f"{plan.heads} heads, {plan.layers} layers"] = replace(standard, model=model)
    elif sweep is Sweep.parts:
        changed |= {name: replace(standard, model=replace(standard.model, **own)) for name, own in _PARTS.items()}
    elif sweep is Sweep.hinge:
        for hinge in get_args(Hinge):
            changed[f"{hinge} hinge"] = replace(standard, recipe=replace(standard.recipe, hinge=hinge))
    for name, settings in changed.items():
        if name == _UNCHANGED or settings != standard:
            yield {"Change": name}, settings


def judge_captions(run: Run, test: CaptionedImages) -> Row:
    model = run.read_config().settings.model
    assert isinstance(model, TimeConfig)
    columns = ["BLEU-4", "Captioned colour", "Captioned shape"] if test.name == "shapes" else ["BLEU-4"]
    if not model.captioning:
        return dict.fromkeys(columns, "-")
    captions = PictureCaptioner(run.read_model()[0], run.read_tokenizer()).caption(test.images)
    scores = [f"{bleu_4(captions, test.captions):.1f}"]
    if test.name == "shapes":
        scores += [f"{share:.0%}" for share in share_named(test.images, captions).values()]
    return dict(zip(columns, scores, strict=True))


@app.command()
def main(
    sweeps: Annotated[list[Sweep], Argument(help="The standard run, which they share, is trained once.")],
    data: Data = "shapes",
    steps: int | None = None,
    epochs: Annotated[float | None, Option(help="The paper trains for 600.")] = None,
    minutes: float | None = None,
    size: int = 64,
    width: int = 32,
    word_size: int = 96,
    prompt_length: int = 24,
    batch_size: int = 16,
    against: Against = None,
    out: Out = Path("runs/time-paper"),
    backbone: Annotated[str, Option(help="Only to judge with.")] = DEFAULT_BACKBONE,
    backbone_file: options.BackboneFile = None,
    seed: options.Seed = 0,
) -> None:
    """The budget is for each run."""
    model = TimeConfig(size, width, word_size=word_size, prompt_length=prompt_length)
    budget = options.BudgetOptions(steps, epochs, minutes).budget()
    standard = Settings(model, TimePaperConfig(batch_size), budget, seed)
    standard.validate()
    laboratory = Laboratory(data, size, out, backbone, backbone_file, against)
    for sweep in sweeps:
        laboratory.sweep(sweep.value, variations(sweep, standard), judge_captions)


if __name__ == "__main__":
    run_app(app)
