"""The npm package in Node.js, for the benchmark of the bindings and for the package's tests."""

import json
import shutil
import subprocess
from pathlib import Path

import msgspec

from polyad_runtime import PolyadError
from polyad_runtime.bench.latency import Latency
from polyad_runtime.playground.site import web_package

PROJECT = Path("build/node")

# With every core busy, V8 takes seconds to optimise WebAssembly in the background.
MEASURE_WHEN_WARM = """
    if (generator.threads > 1) await generator.measureLatency(4);
    return generator.measureLatency(seconds, { batch });"""
_MEASURE = f"""
    const [bundle, options, seconds, batch] = given;
    const generator = await polyad.Generator.load(bundle, options);{MEASURE_WHEN_WARM}"""


def make_project(folder: Path, *others: str) -> Path:
    """An app that has installed the packed package, as a user would, and `others`."""
    if not (npm := shutil.which("npm")):
        raise PolyadError("This needs Node.js 26 with npm on the PATH.")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "package.json").write_text('{"type": "module"}')
    archive = subprocess.check_output([npm, "pack", web_package(), "--silent"], cwd=folder, text=True).strip()
    # onnxruntime-node's install script would download CUDA libraries.
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel", "error"]
    subprocess.run([npm, "install", archive, *others, *options], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return folder


def in_node(project: Path, body: str, given: object = None) -> bytes:
    """Run the body of an async function that has `polyad` and `given`. Gives what it returns, as JSON."""
    script = f"""
        const polyad = await import("polyad");
        const given = await (await import("node:stream/consumers")).json(process.stdin);
        console.log(JSON.stringify(await (async () => {{ {body} }})()));"""
    command = ["node", "--eval", f"(async () => {{ {script} }})()"]
    return subprocess.check_output(command, cwd=project, input=json.dumps(given).encode(), timeout=600)


def from_node(provider: str, bundle: Path, threads: int, batch: int, seconds: float) -> Latency:
    given = str(bundle.resolve()), {"provider": provider, "threads": threads}, seconds, batch
    result = msgspec.json.decode(in_node(PROJECT, _MEASURE, given), type=Latency)
    return msgspec.structs.replace(result, bundle=str(bundle))
