"""edge-export"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from polyad_runtime.cli.common import JsonFlag, make_app, report, run_app, say

_NAMED_LAYERS = 8

app = make_app("Export a run as a bundle.")


@app.command()
def export(
    target: Annotated[str, Option(help="What the bundle runs on: onnx.")],
    run: Annotated[Path | None, Argument(help="A folder that edge-train wrote. Default: the latest.")] = None,
    precision: Annotated[str | None, Option(help="int8 (the default) or fp32.")] = None,
    out: Annotated[Path | None, Option(help="The bundle's folder. Default: bundles/RUN-TARGET-PRECISION.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Export a run as a bundle, verified against torch."""
    from polyad_export.export import export as export_run
    from polyad_train.run import Run

    source = Run(run) if run else Run.latest()
    say(f"Exporting {source.folder}{'' if run else ', the latest run'}.")
    folder, manifest = export_run(source, target.lower(), precision and precision.lower(), out, say)
    arithmetic, verification = manifest.arithmetic, manifest.verification
    work = f"{arithmetic.multiply_adds / 1e6:.1f} M multiply-adds a picture"
    if manifest.precision == "int8":
        layers = arithmetic.float_layers
        in_float = (
            ", ".join(layers) if len(layers) <= _NAMED_LAYERS else f"{len(layers)} layers, listed in the manifest"
        )
        work += f", {arithmetic.integer_share:.1%} in integer kernels. In float: {in_float}"
    lines = [
        f"Wrote {folder} ({manifest.target}, {manifest.precision}).",
        f"{work}.",
        f"Executed by {verification.executed_by}.",
        f"Compared with {verification.against}: {verification.fidelity}.",
    ]
    report({"bundle": str(folder), "manifest": manifest}, "\n".join(lines), as_json)


def main() -> None:
    run_app(app, extra="export")
