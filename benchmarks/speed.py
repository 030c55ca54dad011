"""Time a student's bundle against its dense teacher on every stock route, prompt to pixels and side by side."""

import copy
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from benchmarks.peers import on_ncnn, on_onnx_runtime, on_openvino, on_torch
from benchmarks.peers.base import Route, Setting, Subject
from benchmarks.untrained import write_widened
from polyad_export.export import export
from polyad_export.prepare import PixelGraph
from polyad_export.probes import Probes, make_probes
from polyad_runtime import Generator
from polyad_runtime.cli.common import make_app, run_app, say
from polyad_runtime.fidelity import psnr
from polyad_runtime.files import to_json, write_atomically
from polyad_runtime.latency import RouteLatency, workload
from polyad_runtime.pictures import Pictures
from polyad_runtime.timing import time_interleaved
from polyad_train.run import Run

LEAST_PSNR = 30.0
TEACHER, STUDENT = "dense teacher", "student"
_CELLS = list(product((1, 64), (1, 2)))  # batch, threads
_TRIAL_SECONDS, _CHECKED_PICTURES = 0.2, 64

app = make_app(__doc__)


@dataclass(frozen=True)
class Entrant:
    model: str
    route: str
    stock: bool
    generators: Callable[[int, int], Iterator[Generator]]  # one for each setting, from the threads and the batch size
    probes: Probes
    wanted: Pictures

    def at_its_best(self, threads: int, batch: int) -> tuple[Generator, float]:
        """The fastest setting among those that draw the right pictures, if any does, and its PSNR."""
        generators = list(self.generators(threads, batch))
        scores = [self._psnr(generator, batch) for generator in generators]
        timings = time_interleaved([workload(generator, batch) for generator in generators], _TRIAL_SECONDS, threads)
        best = min(range(len(generators)), key=lambda index: (scores[index] < LEAST_PSNR, timings[index].p50_ms))
        return generators[best], scores[best]

    def _psnr(self, generator: Generator, batch: int) -> float:
        parts = [slice(start, start + batch) for start in range(0, len(self.wanted), batch)]
        drawn = [generator.generate_batch(self.probes.prompts[part], self.probes.seeds[part]) for part in parts]
        return round(float(psnr(np.concatenate(drawn), self.wanted).mean()), 1)


def enter(name: str, run: Run, bundle: Path, folder: Path) -> list[Entrant]:
    """A model's bundle, and the model on each stock route."""
    say(f"Preparing {run.name} on each route.")
    (model, _), tokenizer = run.read_model(), run.read_tokenizer()
    calibration, held_out = make_probes(run.read_prompts(), tokenizer, model.noise_size)
    probes = held_out.first(_CHECKED_PICTURES)
    wanted, front = model.draw(tokenizer, probes.prompts, probes.seeds), Generator.load(bundle)
    folder.mkdir()
    subject = Subject(PixelGraph(model), calibration, folder)
    stock = on_torch.routes(subject)
    for peer in (on_onnx_runtime, on_openvino, on_ncnn):
        stock |= peer.routes(subject)

    def behind_front(route: Route) -> Callable[[int, int], Iterator[Generator]]:
        return lambda threads, batch: (_with_backend(front, setting) for setting in route(threads, batch))

    ours = {
        "Polyad int8": lambda threads, batch: iter([Generator.load(bundle, threads)]),
        "Polyad int8, in OpenVINO": behind_front(on_openvino.route_of_file(bundle / front.bundle.manifest.model)),
    }
    return [Entrant(name, route, False, generators, probes, wanted) for route, generators in ours.items()] + [
        Entrant(name, route, True, behind_front(settings), probes, wanted) for route, settings in stock.items()
    ]


def _with_backend(front: Generator, setting: Setting) -> Generator:
    generator = copy.copy(front)
    generator.backend = setting
    return generator


def race(title: str, entrants: list[Entrant], threads: int, batch: int, seconds: float) -> list[RouteLatency]:
    say(f"Timing {title}: batch {batch}, threads {threads}.")
    best = [entrant.at_its_best(threads, batch) for entrant in entrants]
    timings = time_interleaved([workload(generator, batch) for generator, _ in best], seconds, threads)
    rows = list(zip(entrants, best, timings, strict=True))
    baseline = min(
        timing.p50_ms
        for entrant, (_, score), timing in rows
        if entrant.model == TEACHER and entrant.stock and score >= LEAST_PSNR
    )
    return [
        RouteLatency(
            race=title,
            model=entrant.model,
            route=entrant.route,
            stock=entrant.stock,
            settings=f"{one.backend.runtime}; {one.backend.provider}; {min(batch, one.backend.pictures_per_run)} a run",
            device=one.backend.device,
            threads=threads,
            batch=batch,
            psnr=score,
            steady=timing,
            speedup=round(baseline / timing.p50_ms, 2),
        )
        for entrant, (one, score), timing in rows
    ]


def as_table(results: list[RouteLatency]) -> str:
    """In Markdown: p50 in milliseconds, with the speed-up in brackets."""
    rows: dict[tuple[str, ...], list[RouteLatency]] = {}
    for result in results:
        rows.setdefault((result.race, result.model, result.route), []).append(result)
    header = ["Race", "Model", "Route", "PSNR", *(f"Batch {batch}, threads {threads}" for batch, threads in _CELLS)]
    body = [
        [*names, f"{min(one.psnr for one in own):.1f}", *(f"{one.steady.p50_ms:.3f} ({one.speedup}x)" for one in own)]
        for names, own in rows.items()
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *body])


@app.command()
def main(
    teacher: Annotated[Path, Option(help="A dense run.")] = Path("models/birds-gan"),
    student: Annotated[Path, Option(help="The run that was distilled from it.")] = Path("models/birds-gan-student"),
    bundle: Annotated[Path, Option(help="The student's int8 bundle.")] = Path("models/birds-gan-cp"),
    wide: Annotated[bool, Option(help="Also race both at twice the width, untrained.")] = True,
    seconds: Annotated[float, Option(help="For each route in each cell.")] = 1.0,
    out: Annotated[Path, Option(help="For edge-bench report.")] = Path("results/speed.json"),
) -> None:
    results: list[RouteLatency] = []
    with tempfile.TemporaryDirectory() as name:
        folder, runs = Path(name), (Run(teacher), Run(student))
        width = runs[0].read_config().settings.model.width
        races: dict[str, tuple[Run, Run, Path | None]] = {f"width {width}": (*runs, bundle)}
        if wide:
            dense, small = (write_widened(run, folder / f"wide-{run.name}") for run in runs)
            races[f"width {2 * width}, untrained"] = dense, small, None
        for title, (dense, small, exported) in races.items():
            entrants = []
            for model, run, own in (TEACHER, dense, None), (STUDENT, small, exported):
                own = own or export(run, "onnx", out=folder / f"{title} {model} bundle")[0]
                entrants += enter(model, run, own, folder / f"{title} {model}")
            for batch, threads in _CELLS:
                results += race(title, entrants, threads, batch, seconds)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, to_json(results))
    print(f"p50 in ms (speed-up), on {results[0].device}\n\n{as_table(results)}")


if __name__ == "__main__":
    run_app(app)
