"""Time the shipped bundles through each binding, in turns. Prints results for edge-bench report, and a table."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from typer import Argument, Option

from benchmarks.browser import chromium, from_chromium
from benchmarks.kotlin import from_kotlin
from benchmarks.node import PROJECT, from_node, make_project
from benchmarks.tables import markdown
from polyad_runtime.bench.latency import Latency, measure_latency
from polyad_runtime.cli.common import log, make_app, run_app
from polyad_runtime.storage.files import to_json

_CELLS = (1, 1), (2, 1), (1, 8)  # threads and batch


class Binding(NamedTuple):
    name: str
    measure: Callable[[Path, int, int, float], Latency]  # of a bundle, threads, a batch and seconds
    has_batches: bool = True


app = make_app("Time bundles through each binding.")


def from_python(bundle: Path, threads: int, batch: int, seconds: float) -> Latency:
    return measure_latency([bundle], threads, batch, seconds)[0]


def from_c(bundle: Path, threads: int, _batch: int, seconds: float) -> Latency:
    command = ["build/c/polyad", "latency", str(bundle), "--threads", str(threads), "--seconds", str(seconds)]
    return msgspec.json.decode(subprocess.check_output(command), type=list[Latency])[0]


def time_cell(
    bindings: Sequence[Binding], bundle: Path, threads: int, batch: int, seconds: float, turns: int
) -> dict[str, Latency]:
    """Each binding's median run."""
    able = [binding for binding in bindings if batch == 1 or binding.has_batches]
    runs = [[binding.measure(bundle, threads, batch, seconds) for binding in able] for _ in range(turns)]
    return {
        binding.name: sorted(own, key=lambda result: result.steady.p50_ms)[turns // 2]
        for binding, own in zip(able, zip(*runs, strict=True), strict=True)
    }


def as_table(cells: Sequence[dict[str, Latency]]) -> str:
    """Of one bundle, in Markdown. The first cell has every binding."""
    header = ["", *(f"Threads {threads}, batch {batch}" for threads, batch in _CELLS), "Load", "Memory"]
    rows = []
    for name, result in cells[0].items():
        times = [f"{cell[name].steady.p50_ms / cell[name].batch:.3f} ms" if name in cell else "" for cell in cells]
        memory = result.cold.peak_memory_bytes
        rows.append([name, *times, f"{result.cold.load_ms:.0f} ms", f"{memory / 1e6:.0f} MB" if memory else ""])
    return markdown(header, rows)


@app.command()
def main(
    bundles: Annotated[list[Path] | None, Argument(help="Default: models/*-cp.")] = None,
    seconds: Annotated[float, Option(help="For each run.")] = 1.0,
    turns: Annotated[int, Option(min=1, help="Runs of each binding in each cell.")] = 3,
) -> None:
    results: list[Latency] = []
    make_project(PROJECT, "onnxruntime-node")
    with chromium() as browser:
        bindings = [
            Binding("Python", from_python),
            Binding("C", from_c, has_batches=False),
            Binding("Kotlin, on the JVM", from_kotlin),
            Binding("Node.js, onnxruntime-node", partial(from_node, "cpu")),
            Binding("Node.js, WebAssembly", partial(from_node, "wasm")),
            Binding("Chromium, WebAssembly", partial(from_chromium, browser)),
        ]
        for bundle in bundles or sorted(Path("models").glob("*-cp")):
            cells = [time_cell(bindings, bundle, threads, batch, seconds, turns) for threads, batch in _CELLS]
            log(f"\n{bundle}: p50 for each picture\n\n{as_table(cells)}")
            results += [result for cell in cells for result in cell.values()]
    sys.stdout.buffer.write(to_json(results))


if __name__ == "__main__":
    run_app(app)
