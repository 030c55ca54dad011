"""Choose each layer's width, form and rank for a wanted speed-up."""

from collections.abc import Callable

from polyad_runtime.layer_timing import measure_layers
from polyad_runtime.layers import LayerLatencies
from polyad_train.data.batches import CaptionBatches
from polyad_train.models import ModelConfig, TextToImage
from polyad_train.models.time import TimeConfig
from polyad_train.planning.latency import LatencyModel
from polyad_train.planning.search import FORMS, Planner
from polyad_train.planning.sensitivity import measure_sensitivities
from polyad_train.recipes.distillation import SpeedTarget


def plan_student(
    config: ModelConfig,
    teacher: TextToImage,
    batches: CaptionBatches,
    target: SpeedTarget,
    latencies: LayerLatencies | None,
    say: Callable[[str], None],
) -> ModelConfig:
    if latencies is None:
        say("Timing layers on this machine. To plan for another, give --latencies.")
        latencies = measure_layers()
    planner = Planner(config, measure_sensitivities(teacher, batches), LatencyModel(latencies))
    plan = planner.plan(target.speedup, [target.form] if target.form else FORMS)
    say(f"Planned for {latencies.device}: predicted to be {plan.speedup:.1f} times as fast as the teacher in int8.")
    for name, layer in plan.student.plan().items():
        say(f"  {name:<11} {layer} (teacher: {config.plan()[name].channels})")
    if isinstance(plan.student, TimeConfig):
        attention = ", ".join(f"{own} at {side} px" for side, own in plan.student.attention().items())
        say(f"  attention   {attention}; {plan.student.text_layers} layers in the text encoder")
    return plan.student
