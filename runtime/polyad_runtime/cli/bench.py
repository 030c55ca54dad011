"""edge-bench"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from polyad_runtime.cli.common import JsonFlag, ThreadsOption, make_app, report, run_app
from polyad_runtime.latency import Latency, measure_latency

app = make_app("Measure bundles on this device.")


@app.callback()
def _keep_subcommands() -> None:
    pass


@app.command()
def latency(
    bundles: Annotated[list[Path], Argument(help="Folders that edge-export wrote; timed side by side.")],
    threads: ThreadsOption = 1,
    batch: Annotated[int, Option(min=1, max=4096, help="Pictures in a call.")] = 1,
    seconds: Annotated[float, Option(min=0.01, max=600, help="How long to time each bundle.")] = 2.0,
    as_json: JsonFlag = False,
) -> None:
    """Time prompt to pixels: loading, the first call and the steady state."""
    results = measure_latency(bundles, threads, batch, seconds)
    report(results, "\n\n".join(map(_describe, results)), as_json)


def _describe(result: Latency) -> str:
    cold, steady = result.cold, result.steady
    rows = {
        "latency": f"p50 {steady.p50_ms:.3f} ms, p90 {steady.p90_ms:.3f} ms, p99 {steady.p99_ms:.3f} ms",
        "throughput": f"{result.pictures_per_second:,.0f} pictures/s",
        "load": f"{cold.load_ms:.0f} ms",
        "first call": f"{cold.first_call_ms:.2f} ms",
        "peak memory": f"{cold.peak_memory_bytes / 1e6:.0f} MB" if cold.peak_memory_bytes else "not measured",
        "size": f"{result.size_bytes / 1e6:.2f} MB",
        "ran on": f"{result.device}, {result.runtime}, {result.provider}",
    }
    title = (
        f"{result.bundle}: {result.precision}, batch {result.batch}, threads {result.threads}, {steady.calls:,} calls"
    )
    return "\n".join([title, *(f"  {name:<12} {value}" for name, value in rows.items())])


def main() -> None:
    run_app(app)
