import contextlib
import shutil

import hypothesis
import pytest
import safetensors.torch
import timm
import torch

from polyad_export.export import export
from polyad_train.data import read_training_data
from polyad_train.fit import fit
from polyad_train.hardware import Hardware
from polyad_train.run import Run
from tests.support import TINY_BACKBONE, tiny_settings, write_cub

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def discs_folder(tmp_path_factory):
    return write_cub(tmp_path_factory.mktemp("data") / "discs")


@pytest.fixture(scope="session")
def discs(discs_folder):
    return read_training_data(str(discs_folder), 64)


@pytest.fixture(scope="session")
def backbone_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("backbone") / "model.safetensors"
    torch.manual_seed(0)
    safetensors.torch.save_model(timm.create_model(TINY_BACKBONE), path)
    return path


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory, discs):
    folder = tmp_path_factory.mktemp("trained")
    run = Run(folder / "run")
    with contextlib.chdir(folder):
        fit(run, tiny_settings(steps=120), discs, Hardware("cpu", "fp32"))
    return run


@pytest.fixture(scope="session")
def bundle(tmp_path_factory, trained_run):
    return export(trained_run, "onnx", out=tmp_path_factory.mktemp("exported") / "bundle")[0]


@pytest.fixture
def bundle_copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "copy")


@pytest.fixture
def run_copy(trained_run, tmp_path):
    return Run(shutil.copytree(trained_run.folder, tmp_path / "run"))
