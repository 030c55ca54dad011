import contextlib
import json
from pathlib import Path

import pytest
import torch

from polyad_runtime import PolyadError
from polyad_runtime.fidelity import psnr
from polyad_train.budget import Budget
from polyad_train.compress import compress
from polyad_train.fit import fit
from polyad_train.hardware import Hardware
from polyad_train.models.cp import CPConfig
from polyad_train.run import Run
from tests.support import COLOURS, TINY_BACKBONE, command, main_colour, tiny_settings

CPU = Hardware("cpu", "fp32")


@pytest.fixture(scope="module")
def teacher(tmp_path_factory, discs):
    folder = tmp_path_factory.mktemp("teacher")
    run = Run(folder / "dense")
    with contextlib.chdir(folder):
        fit(run, tiny_settings(steps=80, form=None), discs, CPU)
    run.resume_path.unlink()
    return run


def test_the_student_draws_what_the_teacher_draws(teacher, backbone_file):
    before = teacher.weights_path.read_bytes()
    arguments = "--steps", 100, "--form", "exact", "--backbone", TINY_BACKBONE, "--backbone-file", backbone_file
    student = Run(
        Path(json.loads(command("edge-train", "compress", teacher.folder, *arguments, "--json").stdout)["run"])
    )
    assert student.folder == Path("runs/dense-compressed") == Run.latest().folder
    assert student.read_config().settings.model.cp == CPConfig(form="exact")
    models = [run.read_model()[0] for run in (teacher, student)]
    wanted, drawn = (
        model.draw(teacher.read_tokenizer(), [f"a {c} disc" for c in COLOURS], range(3)) for model in models
    )
    assert list(map(main_colour, drawn)) == list(COLOURS)
    assert psnr(drawn, wanted).min() > 24
    torch.testing.assert_close(*(model.text_encoder.state_dict() for model in models), atol=0, rtol=0)
    assert teacher.weights_path.read_bytes() == before


def test_refusals(teacher, trained_run, discs, backbone_file):
    def distil(source, student):
        return compress(source, student, CPConfig(), Budget(1, "steps"), CPU, TINY_BACKBONE, backbone_file)

    student, other = Run(Path("student")), Run(Path("other"))
    distil(teacher, student)
    fit(other, tiny_settings(steps=1, form=None), discs, CPU)
    for source, out, cause in [
        (trained_run, student, "CP run already"),
        (teacher, teacher, "folder of its own"),
        (other, student, "recipe.teacher"),
    ]:
        with pytest.raises(PolyadError, match=cause):
            distil(source, out)
