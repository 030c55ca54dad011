"""The planner's predicted latencies against measured ones. Run it on an idle machine.

python -m benchmarks.planner BUNDLE...
"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from benchmarks.tables import print_table
from benchmarks.yardsticks import model_config
from polyad_runtime import Generator
from polyad_runtime.backends.timing import time_interleaved
from polyad_runtime.bench.latency import workload
from polyad_runtime.bench.layer_timing import measure_layers
from polyad_runtime.cli.common import make_app, run_app
from polyad_train.compression.planning.kernels import model_kernels
from polyad_train.compression.planning.latency import LatencyModel

app = make_app(__doc__)


@app.command()
def main(bundles: Annotated[list[Path], Argument(help="Int8 bundles for ONNX Runtime.")]) -> None:
    generators, latency, rows = list(map(Generator.load, bundles)), LatencyModel(measure_layers()), []
    for generator, timing in zip(generators, time_interleaved(list(map(workload, generators)), seconds=2), strict=True):
        predicted = latency(model_kernels(model_config(generator.bundle))) / 1e3
        times = {"Predicted, ms": f"{predicted:.3f}", "Measured, ms": f"{timing.p50_ms:.3f}"}
        rows.append({"Bundle": generator.bundle.folder.name, **times, "Error": f"{predicted / timing.p50_ms - 1:+.0%}"})
    print_table("Prompt to pixels, at batch 1 on one thread", rows)


if __name__ == "__main__":
    run_app(app)
