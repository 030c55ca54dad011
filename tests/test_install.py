"""Set-up, and installs into clean environments on the oldest and the newest Python."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.installing import ROOT, clone, other_python, pip_source, users_environment, uv
from tests.support import assert_refused

BIRDS = ROOT / "models/birds-gan-cp"
PINS = ROOT / "constraints.txt"

IMPORT_EVERYTHING = """
import importlib, pkgutil, sys
for package in map(importlib.import_module, sys.argv[1:]):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
"""


def run(name, *arguments, check=True):
    line = [Path("environment/bin", name).absolute(), *map(str, arguments)]
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    assert not check or result.returncode == 0, result.stderr
    return result


@pytest.fixture
def source(tmp_path):
    yield lambda kind: pip_source(kind, clone(tmp_path / "polyad"), tmp_path)
    for name in ("environment", "polyad"):
        shutil.rmtree(tmp_path / name, ignore_errors=True)  # with torch, they take gigabytes


def write_program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_the_pins_are_exact_and_name_no_host():
    pins = [line for line in PINS.read_text().splitlines() if not line.startswith("#")]
    assert len(pins) > 50
    assert [pin for pin in pins if not re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/@]+)?", pin)] == []


@pytest.mark.parametrize(
    ("folder", "too_new", "message"),
    [
        ("runtime/polyad_runtime", "type Pixels = bytes", "Python 3.10"),
        ("tests/device", "type Pixels = bytes", "Python 3.10"),
        ("train/polyad_train", 'text = t"red"', "Python 3.12"),
        ("export/polyad_export", "def make() -> Later: ...\nclass Later: ...", "Undefined name `Later`"),
    ],
)
def test_lint_refuses_what_a_parts_oldest_python_cannot_run(folder, too_new, message):
    line = [sys.executable, "-m", "ruff", "check", "--no-cache", "--stdin-filename", f"{folder}/new.py"]
    result = subprocess.run(line, cwd=ROOT, input=f"{too_new}\n", capture_output=True, text=True, check=False)
    assert result.returncode == 1 and message in result.stdout


def test_jetson_set_up_shows_why_tensorrt_does_not_load(tmp_path):
    (tmp_path / "tensorrt.py").write_text("raise ImportError('libnvdla_compiler.so: cannot open shared object file')")
    line = ["make", "--silent", "-C", ROOT, "setup-jetson", f"PYTHON={sys.executable}", f"JETSON={tmp_path}/made"]
    environment = users_environment(PYTHONPATH=str(tmp_path))
    result = subprocess.run(line, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode != 0 and "libnvdla_compiler.so: cannot open" in result.stderr
    assert "apt install nvidia-jetpack" in result.stderr and not (tmp_path / "made").exists()


def test_set_up_without_uv_or_pip_names_the_fix(tmp_path):
    for name in ("uv", "python3"):
        write_program(tmp_path / "bin" / name, "exit 1")
    shutil.copy(PINS, tmp_path)
    line, environment = [ROOT / "scripts/get-uv.sh", "uv"], users_environment(tmp_path / "bin", PYTHON="")
    assert_refused(subprocess.run(line, env=environment, capture_output=True, text=True, check=False), "python3-pip")


@pytest.mark.slow
@pytest.mark.parametrize("working", ["uv", "python3"])
def test_set_up_gets_the_pinned_uv_with_either(working, tmp_path):
    programs = {"uv": Path(sys.executable).with_name("uv"), "python3": sys.executable}
    for name, program in programs.items():
        # Like pyenv's, this python3 fails beside a .python-version that it lacks.
        like_pyenv = "test -e .python-version && exit 127\n" if name == "python3" else ""
        write_program(tmp_path / "bin" / name, f'{like_pyenv}exec {program} "$@"' if name == working else "exit 1")
    for file in (PINS, ROOT / ".python-version"):
        shutil.copy(file, tmp_path)
    environment = users_environment(tmp_path / "bin", PYTHON="")
    subprocess.run([ROOT / "scripts/get-uv.sh", "build/uv"], env=environment, check=True)
    assert f"\nuv=={subprocess.check_output(['build/uv', '--version'], text=True).split()[1]} " in PINS.read_text()


@pytest.mark.slow
def test_set_up_replaces_an_environment_of_another_python_and_keeps_its_own():
    subprocess.run([other_python("3.12"), "-m", "venv", "--without-pip", ".venv"], check=True)
    shutil.copy(ROOT / ".python-version", ".")
    line = [ROOT / "scripts/make-venv.sh", Path(sys.executable).with_name("uv")]
    subprocess.run(line, check=True)
    assert subprocess.check_output([".venv/bin/python", "--version"], text=True).startswith("Python 3.14.")
    Path(".venv/kept").touch()
    subprocess.run(line, check=True)
    assert Path(".venv/kept").exists()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["clone", "wheel", "git"])
def test_python_3_15_is_refused_before_any_library_is_fetched(source, kind):
    subprocess.run([other_python("3.15"), "-m", "venv", "environment"], check=True)
    result = run("pip", "install", source(kind), check=False)
    assert result.returncode != 0 and "Collecting numpy" not in result.stdout
    assert ("<3.15" if kind == "wheel" else "python3.14 -m venv env") in result.stderr  # a wheel can run no code


@pytest.mark.slow
def test_without_extras_it_runs_and_measures_on_python_3_10(source):
    subprocess.run([other_python("3.10"), "-m", "venv", "environment"], check=True)
    run("pip", "install", "--no-compile", "--constraint", PINS, source("git"))
    assert "torch" not in run("pip", "list").stdout
    run("python", "-c", IMPORT_EVERYTHING, "polyad_runtime")
    assert json.loads(run("edge-run", "check", BIRDS, "--json").stdout)["passed"]
    Path("latency.json").write_text(run("edge-bench", "latency", BIRDS, "--seconds", 0.1, "--json").stdout)
    run("edge-bench", "report", "latency.json", BIRDS)
    run("edge-run", "serve", BIRDS, "--site", "site")
    assert Path("site/polyad/index.js").exists() and Path("site/index.html").exists()
    for arguments in (["fit"], ["data", "emoji"], ["compress", "run"]):
        assert_refused(run("edge-train", *arguments, check=False), "'train' extra")
    assert_refused(run("edge-export", "--target", "onnx", check=False), "'export' extra")


@pytest.mark.slow
def test_with_extras_it_trains_exports_and_runs_on_python_3_12_with_torch_2_11(source):
    uv("venv", "--python", other_python("3.12"), "environment")
    wanted = [f"{source('wheel')}[all]", "torch==2.11.*"]
    uv("pip", "install", "--python", "environment", "--only-binary", ":all:", "--constraints", PINS, *wanted)
    run("python", "-c", IMPORT_EVERYTHING, "polyad_train", "polyad_export")
    for model in ("gan-int-cls", "time"):
        run(
            "edge-train",
            "fit",
            "--model",
            model,
            "--cp",
            "--data",
            "emoji",
            "--width",
            8,
            "--steps",
            30,
            "--out",
            model,
        )
        run("edge-export", model, "--target", "onnx", "--out", f"{model}-bundle")
        run("edge-run", "generate", f"{model}-bundle", "red heart", "--out", f"{model}.png")
        assert Path(f"{model}.png").stat().st_size > 1000
