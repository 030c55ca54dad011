"""Each target on its own hardware."""

import subprocess
import sys
from pathlib import Path

import pytest

from polyad_runtime import DeviceError, Generator
from polyad_runtime.backends import PROVIDERS, core_ml, onnx_runtime, qnn, tensorrt
from tests.contract import assert_keeps_the_contract


def needs(find_device):
    try:
        find_device()
    except DeviceError as error:
        return pytest.mark.skip(reason=str(error).split(". ")[0])
    return pytest.mark.skipif(False, reason="")


def find_provider(name):
    onnx_runtime.find_provider(name)
    if name == "qnn" and (device := qnn.plugin_device()) and qnn.is_emulated(device):
        raise DeviceError("QNN only emulates an NPU here")


needs_tensorrt, needs_core_ml = needs(tensorrt.find_device), needs(core_ml.find_device)


def test_each_given_bundle(given_bundle):
    with Generator(given_bundle) as generator:
        assert_keeps_the_contract(generator)


@needs_tensorrt
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_tensorrt(export_here, precision, caplog):
    folder = export_here("trt", precision)
    caplog.clear()
    with Generator.load(folder) as generator:
        assert "Building" not in caplog.text
        assert_keeps_the_contract(generator)


@needs_tensorrt
def test_tensorrt_gives_its_memory_back(export_here):
    folder, (_, gpu) = export_here("trt", "fp16"), tensorrt.find_device()
    free = []
    for _ in range(20):
        with Generator.load(folder) as generator:
            generator.generate_batch(["a red bird"] * 9)
        free.append(gpu.call("cudaMemGetInfo"))
    assert free[2] - free[-1] < 32e6


@needs_core_ml
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_core_ml(export_here, precision):
    folder = export_here("coreml", precision)
    for units in PROVIDERS["coreml"]:
        with Generator.load(folder, provider=units) as generator:
            assert_keeps_the_contract(generator)


@pytest.mark.parametrize(
    "provider",
    [
        pytest.param(name, marks=needs(lambda name=name: find_provider(name)))
        for name in PROVIDERS["onnx"]
        if name != "cpu"
    ],
)
def test_onnx_runtimes_providers(export_here, provider):
    folder = export_here("onnx", "int8" if provider == "qnn" else "fp32")
    # In a process of its own, as this one has imported torch, which loads CUDA's libraries for everyone.
    subprocess.run([Path(sys.executable).with_name("edge-run"), "check", folder, "--provider", provider], check=True)
    generator = Generator.load(folder, provider=provider)
    assert_keeps_the_contract(generator)
    assert provider in generator.backend.provider.lower() and generator.backend.graph_share != 0
