"""Time each bundle against its dense teacher on every stock route, prompt to pixels and side by side."""

import copy
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from benchmarks.peers import on_ncnn, on_onnx_runtime, on_openvino, on_torch
from benchmarks.peers.base import Route, Setting, Subject
from benchmarks.races import Race, race_of, wider_races
from benchmarks.tables import markdown
from benchmarks.yardsticks import compare_with_yardsticks, released_bundle
from polyad_export.export import export
from polyad_export.rewrites.prepare import PixelGraph
from polyad_export.verification.probes import make_probes
from polyad_runtime import Generator, PolyadError
from polyad_runtime.backends.timing import time_interleaved
from polyad_runtime.bench.latency import RouteLatency, workload
from polyad_runtime.bundle.fidelity import psnr
from polyad_runtime.cli.common import log, make_app, run_app
from polyad_runtime.pictures import Pictures
from polyad_runtime.storage.files import to_json, write_atomically

LEAST_PSNR = 30.0
TEACHER, STUDENT, OURS = "dense teacher", "student", "Polyad int8"
_TRIAL_SECONDS = 0.2

Generators = Callable[[int, int], Iterator[Generator]]  # one for each setting, from the threads and the batch size

app = make_app(__doc__)


@dataclass(frozen=True)
class Entrant:
    model: str
    route: str
    stock: bool
    generators: Generators
    prompts: list[str]
    seeds: list[int]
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
        drawn = [generator.generate_batch(self.prompts[part], self.seeds[part], variety=1) for part in parts]
        return round(float(psnr(np.concatenate(drawn), self.wanted).mean()), 1)


def enter(race: Race, folder: Path, full: bool) -> list[Entrant]:
    """The bundle, and the teacher on the stock routes. A full race also has each model on the other's routes."""
    front = Generator.load(race.bundle)
    tokenizer = front.bundle.tokenizer()
    if not set(tokenizer.vocabulary).issubset(race.teacher.read_tokenizer().vocabulary):
        raise PolyadError(f"{race.bundle} has other words than {race.teacher.folder}. Name its teacher with --teacher.")
    calibration, held_out = make_probes(race.teacher.read_prompts(), tokenizer, front.bundle.manifest.shapes.noise_size)
    probes = held_out.first(race.pictures)

    def behind_front(route: Route) -> Generators:
        return lambda threads, batch: (_with_backend(front, setting) for setting in route(threads, batch))

    def loaded(bundle: Path) -> Generators:
        return lambda threads, batch: iter([Generator.load(bundle, threads)])

    references = front.bundle.references()
    prompts, seeds = [one.prompt for one in references], [one.seed for one in references]
    entrants = [Entrant(STUDENT, OURS, False, loaded(race.bundle), prompts, seeds, front.bundle.reference_pictures())]
    for name, run in (TEACHER, race.teacher), (STUDENT, race.student if full else None):
        if run is None:
            continue
        log(f"Preparing {run.name} on each route.")
        model, own_folder = run.read_model(tokenizer.vocabulary)[0], Path(tempfile.mkdtemp(dir=folder))
        check = probes.prompts, probes.seeds, model.draw(tokenizer, probes.prompts, probes.seeds)
        subject = Subject(PixelGraph(model), calibration.first(6 * race.pictures), own_folder)
        for peer in (on_torch, on_onnx_runtime, on_openvino, on_ncnn):
            stock = [(route, own) for route, own in peer.routes(subject).items() if full or route != on_torch.COMPILED]
            entrants += [Entrant(name, route, True, behind_front(own), *check) for route, own in stock]
        if full and name == TEACHER:
            entrants.append(Entrant(name, OURS, False, loaded(export(run, "onnx", out=own_folder / "int8")[0]), *check))
    return entrants


def _with_backend(front: Generator, setting: Setting) -> Generator:
    generator = copy.copy(front)
    generator.backend = setting
    return generator


def time_cell(title: str, entrants: list[Entrant], threads: int, batch: int, seconds: float) -> list[RouteLatency]:
    log(f"Timing {title}: batch {batch}, threads {threads}.")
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
    """Of one race, in Markdown: p50 in milliseconds, with the speed-up in brackets."""
    rows: dict[tuple[str, ...], list[RouteLatency]] = {}
    for result in results:
        rows.setdefault((result.model, result.route), []).append(result)
    cells = [f"Batch {one.batch}, threads {one.threads}" for one in next(iter(rows.values()))]
    header = ["Model", "Route", "PSNR", *cells]
    body = [
        [*names, f"{min(one.psnr for one in own):.1f}", *(f"{one.steady.p50_ms:.3f} ({one.speedup}x)" for one in own)]
        for names, own in rows.items()
    ]
    return markdown(header, body)


@app.command()
def main(
    bundles: Annotated[list[Path] | None, Argument(help="int8 bundles. Default: each models/*-cp.")] = None,
    teacher: Annotated[Path | None, Option(help="Their dense run. Default: NAME, for NAME-cp.")] = None,
    student: Annotated[Path | None, Option(help="Their own run, for --full. Default: NAME-student.")] = None,
    full: Annotated[bool, Option(help="Add torch.compile, and each model on the other's routes.")] = False,
    wide: Annotated[bool, Option(help="Also race a wider pair, untrained.")] = False,
    seconds: Annotated[float, Option(help="For each route in each cell.")] = 0.6,
    out: Annotated[Path, Option(help="For edge-bench report.")] = Path("results/speed.json"),
) -> None:
    results: list[RouteLatency] = []
    out.parent.mkdir(parents=True, exist_ok=True)
    for bundle in bundles or sorted(Path("models").glob("*-cp")):
        with tempfile.TemporaryDirectory() as name:
            folder, trained = Path(name), race_of(bundle, teacher, student)
            for race in chain([trained], wider_races(trained, folder) if wide else []):
                yardsticks = compare_with_yardsticks(race.bundle, released_bundle(folder), seconds)
                entrants, own = enter(race, folder, full), []
                for batch, threads in race.cells():
                    own += time_cell(race.title, entrants, threads, batch, seconds)
                print(f"\n{race.title}: p50 in ms (speed-up), on {own[0].device}\n\n{as_table(own)}\n")
                print(yardsticks, flush=True)
                results += own
                write_atomically(out, to_json(results))


if __name__ == "__main__":
    run_app(app)
