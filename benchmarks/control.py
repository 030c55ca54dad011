"""The control: CP students against narrow dense ones, with equal training, by latency and by file size.

python -m benchmarks.control models/birds-time --against REFERENCE --out results/control

The same command resumes the training. Its last step times the students, so let that run on an idle machine.
"""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import torch
from matplotlib.figure import Figure
from typer import Argument, Option

from benchmarks.sweep import score_bundle
from benchmarks.tables import print_table
from polyad_export.export import export
from polyad_runtime import Generator
from polyad_runtime.backends.timing import time_interleaved
from polyad_runtime.bench.latency import workload
from polyad_runtime.cli.common import log, make_app, run_app
from polyad_runtime.errors import PolyadError
from polyad_runtime.quality.reference import QualityReference
from polyad_runtime.storage.files import write_atomically
from polyad_train.budget import Budget
from polyad_train.choices import Form
from polyad_train.compression.compress import compress
from polyad_train.device.hardware import Hardware
from polyad_train.recipes.distillation import SpeedTarget
from polyad_train.runs.run import Run

_KINDS: dict[Form, str] = {"dense": "Narrow dense", "exact": "CP throughout"}
_COSTS = {"milliseconds": "Prompt to pixels, ms", "megabytes": "Graph, MB"}
_SCORES = {"siglip": "SigLIP distance", "fid": "FID"}

app = make_app(__doc__)


class Student(NamedTuple):
    kind: str
    speedup: float  # as planned
    milliseconds: float
    megabytes: float
    siglip: float
    siglip_margin: float
    fid: float

    def row(self) -> dict[str, str]:
        row = {"Student": self.kind, "--speedup": f"{self.speedup:g}"}
        row |= {title: f"{getattr(self, name):.2f}" for name, title in _COSTS.items()}
        return row | {_SCORES["siglip"]: f"{self.siglip:.2f} ± {self.siglip_margin:.2f}", "FID": f"{self.fid:.1f}"}


def plot_frontiers(students: Sequence[Student], title: str) -> Figure:
    """Each score against each cost, with a line for each kind of student."""
    figure = Figure(figsize=(7, 5), layout="constrained")
    figure.suptitle(f"{title} (lower is better)")
    grid = figure.subplots(len(_SCORES), len(_COSTS), sharex="col", sharey="row")
    for row, (score, score_title) in zip(grid, _SCORES.items(), strict=True):
        for axes, (cost, cost_title) in zip(row, _COSTS.items(), strict=True):
            for kind in dict.fromkeys(student.kind for student in students):
                points = sorted((getattr(one, cost), getattr(one, score)) for one in students if one.kind == kind)
                axes.plot(*zip(*points, strict=True), marker="o", label=kind)
            axes.set(xlabel=cost_title, ylabel=score_title)
            axes.label_outer()
    grid[0, 0].legend()
    return figure


def _bundles(
    teacher: Run, targets: Sequence[SpeedTarget], steps: int, latencies: Path | None, out: Path
) -> Iterator[Path]:
    for target in targets:
        run = Run(out / f"{teacher.name}-{target.form}-{target.speedup:g}-{steps}")
        if not compress(teacher, run, target, Budget(steps, "steps"), Hardware(), None, latencies, log=log).finished:
            raise SystemExit("Stopped. The same command resumes.")
        yield export(run, "onnx", "int8", out / f"{run.name}-int8")[0]


@app.command()
def main(
    teacher: Annotated[Path, Argument(help="A dense run.")],
    against: Annotated[Path, Option(help="A folder that edge-reference wrote.")],
    out: Annotated[Path, Option(help="Where the runs, their bundles and the plot go.")],
    speedup: Annotated[list[float] | None, Option(help="Repeat it for each point. Default: 2.5, 3.5 and 5.")] = None,
    steps: Annotated[int, Option(min=1, help="Of distillation, with no real images.")] = 1500,
    samples: Annotated[int | None, Option(help="As for edge-bench quality.")] = None,
    latencies: Annotated[Path | None, Option(help="As for edge-train compress.")] = None,
) -> None:
    reference = QualityReference(against, torch.get_num_threads())
    if reference.siglip is None:
        raise PolyadError(f"{against} has no SigLIP. Make it again with edge-reference.")
    points = [(form, own) for form in _KINDS for own in speedup or (2.5, 3.5, 5)]
    bundles = list(_bundles(Run(teacher), [SpeedTarget(own, form) for form, own in points], steps, latencies, out))
    scores, generators = [score_bundle(one, reference, samples) for one in bundles], list(map(Generator.load, bundles))
    timings, students = time_interleaved(list(map(workload, generators)), seconds=2), []
    for (form, own), generator, timing, quality in zip(points, generators, timings, scores, strict=True):
        assert quality.siglip
        size = (generator.bundle.folder / generator.bundle.manifest.model).stat().st_size / 1e6
        distance = quality.siglip.distance, quality.siglip.margin
        students.append(Student(_KINDS[form], own, timing.p50_ms, size, *distance, quality.fid))
    title = f"Students of {teacher.name}, {steps:,} steps each"
    print_table(title, [student.row() for student in students])
    plot_frontiers(students, title).savefig(picture := io.BytesIO(), format="png", dpi=90)
    write_atomically(out / f"{teacher.name}.png", picture.getvalue())


if __name__ == "__main__":
    run_app(app)
