"""The plan with the least error within a latency: dynamic programming along the generator's chain of layers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from polyad_runtime.errors import PolyadError
from polyad_train.choices import Form
from polyad_train.compression.planning.kernels import attention_kernels, channels_after, fixed_kernels, layer_kernels
from polyad_train.compression.planning.latency import LatencyModel
from polyad_train.compression.planning.sensitivity import Sensitivity
from polyad_train.models import family_of
from polyad_train.nn.cp import RANK_MULTIPLE, LayerPlan
from polyad_train.nn.model import Layer, ModelConfig

FORMS: tuple[Form, ...] = ("dense", "exact", "fast")  # where two tie, the earlier is named
DEFAULT_SPEEDUP = 4.0
_SIZES = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048)
_MOST_ATTENTION = 0.4  # of a student's latency
_ATTENDED_ERROR = 16  # attention writes to a layer's channels too, which the kernel's sensitivity leaves out
_RESOLUTION = 0.002  # of the latency: plans that are closer than this count as equally fast


class Choice(NamedTuple):
    """A plan of the first layers, with its predicted latency and squared error in pixels."""

    microseconds: float
    error: float
    layers: tuple[tuple[Layer, LayerPlan], ...]


class Student(NamedTuple):
    config: ModelConfig
    speedup: float  # as predicted


class Planner:
    def __init__(
        self, teacher: ModelConfig, sensitivities: dict[Layer, list[Sensitivity]], latency: LatencyModel
    ) -> None:
        self._teacher, self._sensitivities, self._latency = teacher, sensitivities, latency
        self._family = family_of(teacher)

    def plan(self, speedup: float | None, forms: Sequence[Form] = FORMS) -> Student:
        def candidates(layer: Layer) -> Iterator[LayerPlan]:
            widest = self._teacher.plan()[layer].channels
            return _extra_candidates(widest, forms) if layer.kind == "extra" else _candidates(widest, forms)

        teacher, ladder = self.predict(self._teacher).microseconds, self._family.students(self._teacher)
        search = cache(lambda rung: self._search(ladder[rung], candidates))
        last = len(ladder) - 1
        most = teacher / search(last)[0].microseconds
        # Most of a small teacher's time is the call itself, and the smallest student would not be worth having.
        speedup = speedup or min(DEFAULT_SPEEDUP, 0.4 + 0.6 * most, most * (1 - _RESOLUTION))
        for rung, variant in enumerate(ladder):
            if rung < last and self._attention(variant) * speedup > _MOST_ATTENTION * teacher:
                continue
            if fast_enough := [choice for choice in search(rung) if choice.microseconds * speedup <= teacher]:
                best = fast_enough[-1]
                return Student(variant.with_plan(dict(best.layers)), teacher / best.microseconds)
        raise PolyadError(
            f"The smallest student would be {most:.1f} times as fast as this teacher, not {speedup:g}. Lower --speedup."
        )

    def predict(self, config: ModelConfig) -> Choice:
        return self._search(config, lambda layer: [config.plan()[layer]])[0]

    def _attention(self, variant: ModelConfig) -> float:
        """The latency of a variant's attention at the teacher's widths."""
        return sum(self._latency(attention_kernels(variant, *pair)) for pair in self._teacher.plan().items())

    def _search(self, variant: ModelConfig, candidates: Callable[[Layer], Iterable[LayerPlan]]) -> list[Choice]:
        """The Pareto front of plans, fastest first. What follows a layer depends only on its channels."""
        fronts = {variant.input_size: [Choice(self._latency(fixed_kernels(variant)), 0, ())]}
        for layer in [*variant.plan(), Layer("output", variant.size)]:
            extended: dict[int, list[Choice]] = {}
            for inputs, front in fronts.items():
                steps: dict[int, list[Choice]] = {}
                for plan in [LayerPlan(3)] if layer.kind == "output" else candidates(layer):
                    outputs = channels_after(layer, inputs, plan)
                    steps.setdefault(outputs, []).append(self._step(variant, layer, inputs, plan))
                for outputs, own in steps.items():
                    extended.setdefault(outputs, []).extend(_joined(front, _unbeaten(own)))
            fronts = {outputs: _unbeaten(choices) for outputs, choices in extended.items()}
        return fronts[3]

    def _step(self, variant: ModelConfig, layer: Layer, inputs: int, plan: LayerPlan) -> Choice:
        width, kernels = plan.channels, layer_kernels(variant, layer, inputs, plan)
        if layer.kind == "block":
            squeeze, middle, back = self._sensitivities[layer]
            error = squeeze.error(inputs, width, LayerPlan(width)) + middle.error(width, width, plan)
            error += back.error(width, inputs, plan)
        elif layer.kind == "extra":  # a pair of 1x1 convolutions for each block
            error = sum(back.error(plan.rank, inputs, LayerPlan(inputs)) for back in self._sensitivities[layer][1::2])
        else:
            error = self._sensitivities[layer][0].error(inputs, width, plan)
        if attention := attention_kernels(variant, layer, plan):
            kernels, error = kernels + attention, error * _ATTENDED_ERROR
        return Choice(self._latency(kernels), error, () if layer.kind == "output" else ((layer, plan),))


def _candidates(widest: int, forms: Sequence[Form]) -> Iterator[LayerPlan]:
    for channels in [size for size in _SIZES if size < widest] + [widest]:
        if "dense" in forms:
            yield LayerPlan(channels)
        for rank in (size for size in _SIZES if size <= max(4 * channels, RANK_MULTIPLE)):
            yield from (LayerPlan(channels, form, rank) for form in forms if form != "dense")


def _extra_candidates(widest: int, forms: Sequence[Form]) -> Iterator[LayerPlan]:
    yield LayerPlan(1, "fast", 0)
    if set(forms) != {"dense"}:
        yield from (LayerPlan(rank, "fast", rank) for rank in _SIZES if rank <= widest)


def _joined(firsts: list[Choice], seconds: list[Choice]) -> Iterator[Choice]:
    for first in firsts:
        for second in seconds:
            yield Choice(
                first.microseconds + second.microseconds, first.error + second.error, first.layers + second.layers
            )


def _unbeaten(choices: Iterable[Choice]) -> list[Choice]:
    front: list[Choice] = []
    since = 0.0
    for choice in sorted(choices, key=lambda choice: choice[:2]):
        if front and choice.error >= front[-1].error:
            continue
        if front and choice.microseconds < since * (1 + _RESOLUTION):
            front[-1] = choice
        else:
            front.append(choice)
            since = choice.microseconds
    return front
