import contextlib
import dataclasses
import json
from pathlib import Path

import pytest
import torch
from msgspec.structs import replace

from polyad_export.export import export
from polyad_runtime import PolyadError
from polyad_runtime.bundle.fidelity import psnr
from polyad_runtime.storage.files import to_json
from polyad_train.budget import Budget
from polyad_train.compression import planning
from polyad_train.compression.compress import compress
from polyad_train.device.hardware import Hardware
from polyad_train.fit import fit
from polyad_train.nn.cp import CPConfig
from polyad_train.recipes.distillation import SpeedTarget
from polyad_train.runs.run import Run, read_tensors
from tests.support import (
    COLOURS,
    TINY_BACKBONE,
    command_in_process,
    main_colour,
    modelled_latencies,
    tiny_model,
    tiny_settings,
)

CPU = Hardware("cpu", "fp32")


@pytest.fixture(scope="module")
def teacher(tmp_path_factory, discs):
    folder = tmp_path_factory.mktemp("teacher")
    run = Run(folder / "dense")
    with contextlib.chdir(folder):
        # With only 8 channels in its last stage, a student's ReLUs can all die for one colour.
        fit(run, replace(tiny_settings(steps=80), model=tiny_model(None, width=16)), discs, CPU)
    run.resume_path.unlink()
    return run


@pytest.mark.slow
def test_the_student_draws_what_the_teacher_draws(teacher, backbone_file):
    before = teacher.weights_path.read_bytes()
    arguments = "--steps", 200, "--rank-ratio", 1, "--form", "exact"
    arguments += "--backbone", TINY_BACKBONE, "--backbone-file", backbone_file
    student = Run(
        Path(
            json.loads(command_in_process("edge-train", "compress", teacher.folder, *arguments, "--json").stdout)["run"]
        )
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


def distil(teacher, shape, steps, backbone_file, name="student", **options):
    student = Run(Path(name))
    budget = Budget(steps, "steps")
    compress(teacher, student, shape, budget, CPU, backbone=TINY_BACKBONE, backbone_file=backbone_file, **options)
    return student


def test_a_planned_student_resumes_with_its_plan_and_exports(teacher, backbone_file, monkeypatch):
    monkeypatch.setattr(planning, "measure_layers", modelled_latencies)
    plan = distil(teacher, SpeedTarget(1.1), 2, backbone_file).read_config().settings.model.plan()
    assert plan != teacher.read_config().settings.model.plan()
    monkeypatch.setattr(planning, "measure_layers", None)
    student = distil(teacher, SpeedTarget(1.1), 30, backbone_file)
    assert student.read_config().settings.model.plan() == plan
    assert export(student, "onnx")[1].verification.passes
    with pytest.raises(PolyadError, match=r"target\.speedup: 1\.1 in the run, 1\.05 now"):
        distil(teacher, SpeedTarget(1.05), 30, backbone_file)


def test_latencies_come_from_a_file(teacher, backbone_file):
    Path("layers.json").write_bytes(to_json(modelled_latencies()))
    said = []
    distil(teacher, SpeedTarget(), 1, backbone_file, latencies=Path("layers.json"), log=said.append)
    assert said[0].startswith("Planned for a modelled device")
    with pytest.raises(PolyadError, match="Lower --speedup"):
        distil(teacher, SpeedTarget(50), 1, backbone_file, "greedy", latencies=Path("layers.json"))
    assert not Path("greedy").exists()


def test_real_images_train_a_discriminator_and_change_the_student(teacher, discs, backbone_file):
    students = [
        distil(teacher, CPConfig(), 5, backbone_file, name, data=data)
        for name, data in [("own", discs), ("inverted", dataclasses.replace(discs, images=255 - discs.images))]
    ]
    own, inverted = (run.read_model()[0].generator.to_image[0].weight for run in students)
    assert not torch.equal(own, inverted)
    with pytest.raises(PolyadError, match="does not know the words"):
        distil(teacher, CPConfig(), 1, backbone_file, data=dataclasses.replace(discs, captions=[["xyzzy"]] * 24))


def test_the_discriminator_starts_as_the_teachers(discs, backbone_file):
    source = Run(Path("dense"))
    fit(source, tiny_settings(steps=2, form=None, reconstruction=0), discs, CPU, backbone_file)
    student = distil(source, CPConfig(), 1, backbone_file, data=discs)
    theirs, ours = (read_tensors(run.resume_path)[0] for run in (source, student))
    assert torch.equal(theirs["discriminator/direction.weight"].half().float(), ours["discriminator/direction.weight"])


def test_a_student_goes_on_from_an_earlier_one(teacher, trained_run, backbone_file):
    earlier = distil(teacher, CPConfig(0.5), 6, backbone_file, "earlier")
    later = distil(teacher, earlier, 1, backbone_file, "later")
    afresh = distil(teacher, CPConfig(0.5), 1, backbone_file, "afresh")
    assert later.read_config().settings.model == earlier.read_config().settings.model
    before, after, other = (run.read_model()[0].generator.to_image[0].weight for run in (earlier, later, afresh))
    assert 0 < (after - before).norm() < 0.3 * (other - before).norm()
    for start, name, cause in (teacher, "x", "is dense"), (trained_run, "x", "or width"), (earlier, "earlier", "own"):
        with pytest.raises(PolyadError, match=cause):
            distil(teacher, start, 1, backbone_file, name)


def test_a_student_of_the_same_teacher_meets_its_own_discriminator_at_once(teacher, discs, backbone_file):
    earlier = distil(teacher, CPConfig(), 5, backbone_file, "earlier", data=discs)
    later = distil(teacher, earlier, 1, backbone_file, "later", data=discs)
    before, after = (read_tensors(run.heads_path)[0]["discriminator/direction.weight"] for run in (earlier, later))
    assert 0 < (after - before).float().norm() < 0.1 * before.float().norm()
    recipe = later.read_config().settings.recipe
    assert distil(teacher, earlier, 2, backbone_file, "later", data=discs).read_config().settings.recipe == recipe


def test_refusals(teacher, trained_run, discs, backbone_file):
    student, other = distil(teacher, CPConfig(), 1, backbone_file), Run(Path("other"))
    fit(other, tiny_settings(steps=1, form=None), discs, CPU)
    for source, out, cause in [
        (trained_run, student, "compressed already"),
        (teacher, teacher, "folder of its own"),
        (other, student, "recipe.teacher"),
    ]:
        with pytest.raises(PolyadError, match=cause):
            distil(source, CPConfig(), 1, backbone_file, out.folder)
