"""Turn a dense run into a smaller one by distillation, from the run's own prompts."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import torch
from msgspec.structs import replace

from polyad_runtime.bench.layers import LayerLatencies
from polyad_runtime.errors import PolyadError
from polyad_runtime.storage.files import sha256
from polyad_train.backbones.resnet import DEFAULT_BACKBONE, Backbone, BackboneFiles, load_backbone
from polyad_train.backbones.vit import load_vit
from polyad_train.budget import Budget
from polyad_train.compression.decomposition import start_from_teacher
from polyad_train.compression.planning import plan_student
from polyad_train.data import CaptionedImages
from polyad_train.data.batches import Batches, CaptionBatches
from polyad_train.device.hardware import Hardware
from polyad_train.engine.loop import Loop
from polyad_train.models import family_of
from polyad_train.nn.cp import CPConfig
from polyad_train.nn.model import ModelConfig, TextToImage, copy_weights
from polyad_train.nn.projected import make_image_embedder
from polyad_train.recipes.base import Traits
from polyad_train.recipes.distillation import Distillation, DistillationConfig, SpeedTarget
from polyad_train.runs.heads import load_heads, read_heads
from polyad_train.runs.opening import claimed
from polyad_train.runs.resolving import choose_mirroring, resolve_distillation
from polyad_train.runs.run import Run, RunConfig, TrainingSummary
from polyad_train.runs.settings import Settings

_FURTHER_RATE = 3e-3  # where the rate had fallen to when the student first met the discriminators


def compress(
    source: Run,
    run: Run,
    shape: CPConfig | SpeedTarget | Run,
    budget: Budget,
    hardware: Hardware,
    data: CaptionedImages | None = None,
    latencies: Path | None = None,
    backbone: str = DEFAULT_BACKBONE,
    backbone_file: Path | None = None,
    seed: int = 0,
    log: Callable[[str], None] = lambda remark: None,
    structure_backbone: str | None = None,
    structure_backbone_file: Path | None = None,
    mirror: bool | None = None,
) -> TrainingSummary:
    """Start the student's run, or resume it if it exists. A run as `shape` gives the layers and the first weights."""
    dense = source.read_config()
    if dense.settings.model.cp or dense.settings.model.layers:
        raise PolyadError(f"{source.folder} is compressed already. Name a dense run, trained without --cp.")
    if any(isinstance(other, Run) and run.folder.resolve() == other.folder.resolve() for other in (source, shape)):
        raise PolyadError("The student needs a folder of its own. Choose another --out.")
    data = data and data.recognised_by(hardware.distributed.as_leader(run.read_fingerprint))
    teacher, trained = source.read_model()
    teacher = hardware.place(teacher)
    tokenizer, prompts = source.read_tokenizer(), source.read_prompts()
    measured = LayerLatencies.read(latencies) if latencies else None
    if isinstance(shape, SpeedTarget) and latencies:
        shape = replace(shape, latencies=sha256(latencies.read_bytes()))
    target = shape if isinstance(shape, SpeedTarget) else None
    files, family = BackboneFiles(backbone_file, structure_backbone_file), family_of(dense.settings.model)
    stored = hardware.distributed.as_leader(run.read_resumed_settings)
    digests = sha256(source.weights_path.read_bytes()), data.fingerprint() if data else None
    asked = DistillationConfig(digests[0], target, digests[1], backbone, structure_backbone=structure_backbone)
    earlier = shape if isinstance(shape, Run) and _has_learnt_from(shape, digests[0]) else None
    recipe = resolve_distillation(asked, dense.settings, stored, files, hardware.device.type == "cuda", log)
    if earlier and data and not stored:
        recipe = replace(recipe, adversarial=1.0, rate=_FURTHER_RATE)
    variants = family.students(dense.settings.model)  # with no latency to meet, the middle one is taken
    model = replace(variants[len(variants) // 2], cp=shape if isinstance(shape, CPConfig) else None)
    settings = Settings(model, recipe, budget, seed)
    if isinstance(shape, Run):
        model, start = _earlier_student(shape, dense.settings.model, teacher), sha256(shape.weights_path.read_bytes())
        settings = replace(settings, model=model, start=start)
    settings.validate()

    if data:
        if len((data := data.known_to(tokenizer)).images) < 2:
            raise PolyadError(f"{source.folder} does not know the words of {data.name}. Name the data that it had.")
        log(data.describe())
        mirror = choose_mirroring((stored or dense.settings).mirror if mirror is None else mirror, data, log)
        settings, data = replace(settings, mirror=mirror), dataclasses.replace(data, may_mirror=mirror)
        batches: CaptionBatches = Batches(data, tokenizer, hardware.device, seed)
    else:
        batches = CaptionBatches([[prompt] for prompt in prompts], tokenizer, hardware.device, seed)
    if target:
        torch.manual_seed(seed)
        planned = hardware.distributed.as_leader(
            lambda: (
                _planned_so_far(stored) or plan_student(dense.settings.model, teacher, batches, target, measured, log)
            )
        )
        settings = replace(settings, model=planned)

    config = RunConfig(settings=settings, data=dense.data.with_terms(data.terms) if data else dense.data)
    usage, left_out = source.read_usage(), data.left_out if data else []
    with claimed(run, config, list(tokenizer.vocabulary), prompts, usage, left_out, hardware.distributed, log):
        torch.manual_seed(seed)
        student = hardware.place(settings.model.build(tokenizer.vocabulary))
        if not run.resume_path.exists():
            start_from_teacher(student.text_encoder, teacher.text_encoder)
            if earlier:
                copy_weights(student, earlier.read_model()[0].state_dict())
            elif isinstance(shape, Run):
                copy_weights(student.generator, shape.read_model()[0].generator.state_dict())
            elif not target or family.inherits_weights:
                start_from_teacher(student.generator, teacher.generator)
        # The student must bend the noise as its teacher does, or it would learn other poses.
        student.mapping.requires_grad_(False).load_state_dict(teacher.mapping.state_dict())
        phase = _distillation(recipe, student, teacher, source, batches, hardware, family.traits, files, log)
        if earlier:
            load_heads(phase.parts, hardware.distributed.as_leader(lambda: read_heads(earlier, recipe)))
        return Loop(run, settings, student, [phase], batches, hardware, variety=trained.variety).train(log)


def _distillation(
    recipe: DistillationConfig,
    student: TextToImage,
    teacher: TextToImage,
    source: Run,
    batches: CaptionBatches,
    hardware: Hardware,
    traits: Traits,
    files: BackboneFiles,
    log: Callable[[str], None],
) -> Distillation:
    assert recipe.view
    if not isinstance(batches, Batches):
        backbone = hardware.place(Backbone(recipe.backbone, files.backbone, recipe.view))
        backbone.calibrate(teacher(batches.random_tokens(128), teacher.random_noise(128)))
        return Distillation(recipe, student, teacher, backbone.tuned(hardware), batches, hardware, traits)
    backbone = load_backbone(recipe.backbone, files.backbone, batches, hardware, recipe.view)
    vit = load_vit(recipe.structure_backbone, files.structure_backbone, batches, hardware, recipe.view)
    heads, embedder = hardware.distributed.as_leader(lambda: read_heads(source, recipe)), None
    if "embedder" in heads:
        log(f"Using the teacher's {'discriminator and ' * ('discriminator' in heads)}joint embedding.")
        embedder = make_image_embedder(2 * sum(backbone.channels), student.sentence_size)
        load_heads({"embedder": embedder}, heads)
        embedder = hardware.place(embedder).eval().requires_grad_(False)
    else:
        log("The teacher has no heads for this backbone, so the discriminator starts afresh, with no matching term.")
    phase = Distillation(recipe, student, teacher, backbone, batches, hardware, traits, embedder, vit)
    load_heads(phase.parts, heads)  # a resumed run's own then replace these
    return phase


def _has_learnt_from(student: Run, teacher_digest: str) -> bool:
    recipe = student.read_config().settings.recipe
    return isinstance(recipe, DistillationConfig) and recipe.teacher == teacher_digest


def _earlier_student(run: Run, dense: ModelConfig, teacher: TextToImage) -> ModelConfig:
    """Its config, with whatever the teacher has gained since."""
    config = run.read_config().settings.model
    if not (config.cp or config.layers):
        raise PolyadError(f"{run.folder} is dense. Give --from a student, or leave it out.")
    own, theirs = ((type(one), one.width, one.noise_size) for one in (config, dense))
    if own != theirs or config.size > dense.size or run.read_model()[0].sentence_size != teacher.sentence_size:
        raise PolyadError(
            f"{run.folder} had a teacher of another family or width, or of a larger size. Leave out --from."
        )
    return replace(
        config, **{name: getattr(dense, name) for name in (*family_of(dense).additions, "prompt_length", "size")}
    )


def _planned_so_far(stored: Settings | None) -> ModelConfig | None:
    """A resumed run keeps its plan, as new timings could give another."""
    return stored.model if stored and stored.model.layers else None
