"""The README's commands, shortened, in a fresh clone whose `python3` is 3.15."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.installing import ROOT, clone, other_python, pip_source, users_environment

README = (ROOT / "README.md").read_text()
# Unpacking fails when the README gains an example that no test runs.
MAKE, RUNTIME, OWN_PICTURES = re.findall(r"```sh\n(.*?)```", README, re.DOTALL)
(PYTHON,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)

pytestmark = pytest.mark.slow


@pytest.fixture
def fresh(tmp_path):
    yield clone(tmp_path / "polyad")
    shutil.rmtree(tmp_path / "polyad")  # with torch, it takes gigabytes


def shell(script, folder, **variables):
    environment = users_environment(other_python("3.15").parent, Path(sys.base_prefix, "bin"), **variables)
    subprocess.run(["bash", "-euxc", script], cwd=folder, env=environment, check=True)


def edited(script, changes):
    for old, new in changes.items():
        assert old in script
        script = script.replace(old, new)
    return script


def test_the_make_targets(fresh):
    shell(MAKE, fresh, MAKEFLAGS="DEMO_MINUTES=0.05 EMOJI_MINUTES=0.1", PYTEST_ADDOPTS="tests/runtime/test_noise.py")
    assert subprocess.check_output([fresh / ".venv/bin/python", "--version"], text=True).startswith("Python 3.14.")
    assert json.loads((fresh / "bundles/demo/manifest.json").read_text())["precision"] == "int8"
    report = (fresh / "results/demo.html").read_text()
    assert "demo-teacher" in report and "data:image/png" in report
    assert min(Image.open(fresh / "emoji.png").size) >= 64
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=fresh)


@pytest.mark.parametrize("kind", ["clone", "wheel", "git"])
def test_the_runtime_alone(fresh, kind, tmp_path):
    changes = {"serve models/birds-time-cp": "serve models/birds-time-cp --site site"}  # a server would never return
    if kind != "clone":
        changes["pip install . "] = f"pip install {pip_source(kind, fresh, tmp_path)} "
    (tmp_path / "example.py").write_text(f"{PYTHON}assert picture.shape == (64, 64, 3)\n")
    shell(f"{edited(RUNTIME, changes)}python {tmp_path}/example.py", fresh, PIP_CONSTRAINT=f"{ROOT}/constraints.txt")
    assert len(list(fresh.glob("*.png"))) == 2
    assert (fresh / "site/index.html").exists() and (fresh / "site/polyad/index.js").exists()
    assert not list(fresh.glob("env/lib/*/site-packages/torch"))


def test_own_pictures(tmp_path):
    (tmp_path / "birds").mkdir()
    for number, colour in enumerate(["red", "green", "blue", "yellow"] * 8):
        Image.new("RGB", (80 + number, 80), colour).save(tmp_path / f"birds/{number}.png")
        (tmp_path / f"birds/{number}.txt").write_text(f"a {colour} bird\nthis bird is {colour}\n")
    changes = {"~/birds": "birds", "--minutes 60": "--steps 20", "--speedup 4": "--speedup 4 --steps 20"}
    shell(f". {sys.prefix}/bin/activate\n{edited(OWN_PICTURES, changes)}", tmp_path)
    assert (tmp_path / "sheet.png").exists()
    assert (tmp_path / "bundles/birds-compressed-onnx-int8/model.onnx").exists()
