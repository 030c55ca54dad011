"""Headless Chromium, for the benchmark of the bindings and for the browser's tests.

As a program, it races bundles (an int8 and an fp32 one, say) on WebAssembly and on WebGPU.
"""

import contextlib
import json
import shutil
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from playwright.sync_api import Browser, Page, sync_playwright
from typer import Argument, Option

from benchmarks.node import MEASURE_WHEN_WARM, PROJECT, make_project
from polyad_runtime import PolyadError
from polyad_runtime.bench.latency import Latency
from polyad_runtime.bundle import Bundle
from polyad_runtime.cli.common import make_app, run_app
from polyad_runtime.playground.server import make_server
from polyad_runtime.playground.site import site_files

_SCRIPT, _WASM = "onnxruntime/ort.wasm.bundle.min.mjs", "onnxruntime/ort-wasm-simd-threaded.wasm"
_WEBGPU_FILES = {_SCRIPT: "ort.webgpu.bundle.min.mjs", _WASM: "ort-wasm-simd-threaded.asyncify.wasm"}

_MEASURE = f"""
    const [threads, batch, seconds] = given;
    const generator = await load({{ threads }});{MEASURE_WHEN_WARM}"""
_RACE = """
    const [provider, seconds] = given;
    const adapter = provider === "webgpu" ? await navigator.gpu?.requestAdapter() : undefined;
    if (provider === "webgpu" && !adapter) return "not timed, as this browser has no WebGPU adapter";
    if (adapter?.info.isFallbackAdapter) return "not timed, as this browser only emulates a GPU";
    const { InferenceSession } = await import("onnxruntime-web/wasm");
    const create = InferenceSession.create;
    InferenceSession.create = (model, options) => create(model, { ...options, executionProviders: [provider] });
    const generator = await load();
    const [{ fidelity }, { steady, cold }] = [await generator.check(), await generator.measureLatency(seconds)];
    const on = adapter ? `, on ${adapter.info.vendor} ${adapter.info.architecture}` : "";
    return `p50 ${steady.p50_ms} ms, first call ${cold.first_call_ms} ms, ${fidelity.worst_psnr.toFixed(1)} dB${on}`;"""

app = make_app("Race bundles in Chromium.")


@contextlib.contextmanager
def chromium(flags: Sequence[str] = ("--disable-gpu",)) -> Iterator[Browser]:
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        raise PolyadError("This needs Chromium on the PATH. Run: sudo apt install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*flags, "--disable-quic"])


@contextlib.contextmanager
def serving(files: dict[str, bytes]) -> Iterator[str]:
    """The address of these files, for the length of the block."""
    with make_server(files, port=0) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def in_page(page: Page, files: dict[str, bytes], body: str, given: object = None) -> Any:
    """Run the body of an async function on a site whose playground is switched off.

    It has `polyad`, `given`, and `load(options)`, which opens the site's bundle.
    """
    script = f"""async (text) => {{
        const [polyad, given] = [await import("polyad"), JSON.parse(text)];
        const load = (options) => polyad.Generator.load("bundle", {{ wasm: "{_WASM}", ...options }});
        return JSON.stringify(await (async () => {{ {body} }})());
    }}"""
    with serving(files | {"playground.js": b"export function start() {}"}) as address:
        page.goto(address)
        return json.loads(page.evaluate(script, json.dumps(given)))


def from_chromium(browser: Browser, bundle: Path, threads: int, batch: int, seconds: float) -> Latency:
    with browser.new_page() as page:
        result = in_page(page, site_files(Bundle(bundle), ""), _MEASURE, (threads, batch, seconds))
    return msgspec.convert(result | {"bundle": str(bundle)}, Latency)


@app.command()
def main(
    bundles: Annotated[list[Path], Argument(help="Bundles for the target onnx.")],
    seconds: Annotated[float, Option(help="For each bundle on each provider.")] = 2.0,
) -> None:
    """Print each bundle's latency on each provider, and its worst PSNR to its references."""
    built = make_project(PROJECT) / "node_modules/onnxruntime-web/dist"
    swaps = {"wasm": {}, "webgpu": {name: (built / file).read_bytes() for name, file in _WEBGPU_FILES.items()}}
    with chromium(["--enable-unsafe-webgpu", "--enable-gpu", "--enable-features=Vulkan"]) as browser:
        for bundle in map(Bundle, bundles):
            for provider, swapped in swaps.items():
                with browser.new_page() as page:
                    outcome = in_page(page, site_files(bundle, "") | swapped, _RACE, (provider, seconds))
                print(f"{bundle.folder}, {bundle.manifest.precision}, {provider}: {outcome}", flush=True)


if __name__ == "__main__":
    run_app(app)
