"""Turn a dense run into a CP run by distillation, from the run's own prompts."""

from collections.abc import Callable
from pathlib import Path

import msgspec
import torch

from polyad_runtime.errors import PolyadError
from polyad_runtime.files import sha256
from polyad_train.backbone import DEFAULT_BACKBONE, Backbone
from polyad_train.budget import Budget
from polyad_train.config import Settings
from polyad_train.data.batches import CaptionBatches
from polyad_train.hardware import Hardware
from polyad_train.loop import Loop
from polyad_train.models.cp import CPConfig
from polyad_train.recipes.distillation import Distillation, DistillationConfig
from polyad_train.run import Run, RunConfig, TrainingSummary


def compress(
    source: Run,
    run: Run,
    cp: CPConfig,
    budget: Budget,
    hardware: Hardware,
    backbone: str = DEFAULT_BACKBONE,
    backbone_file: Path | None = None,
    seed: int = 0,
    say: Callable[[str], None] = lambda remark: None,
) -> TrainingSummary:
    """Start the student's run, or resume it if it exists. The student keeps the teacher's text encoder."""
    dense = source.read_config()
    if dense.settings.model.cp:
        raise PolyadError(f"{source.folder} is a CP run already. Name a dense one, trained without --cp.")
    if run.folder.resolve() == source.folder.resolve():
        raise PolyadError("The student needs a folder of its own. Choose another --out.")
    teacher, _ = source.read_model()
    recipe = DistillationConfig(sha256(source.weights_path.read_bytes()), backbone)
    settings = Settings(msgspec.structs.replace(dense.settings.model, cp=cp), recipe, budget, seed)
    settings.validate()
    tokenizer, prompts = source.read_tokenizer(), source.read_prompts()
    with run.claim(RunConfig(settings=settings, data=dense.data), list(tokenizer.vocabulary), prompts):
        torch.manual_seed(seed)
        student = hardware.place(settings.model.build(len(tokenizer.vocabulary)))
        student.text_encoder.load_state_dict(teacher.text_encoder.state_dict())
        batches = CaptionBatches([[prompt] for prompt in prompts], tokenizer, hardware.device, seed)
        features = hardware.place(Backbone(backbone, backbone_file))
        phase = Distillation(recipe, student, hardware.place(teacher), features, batches, hardware)
        return Loop(run, settings, student, [phase], batches, hardware).train(say)
