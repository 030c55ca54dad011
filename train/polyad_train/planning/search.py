"""The least harmful plan within a latency: dynamic programming along the generator's chain of layers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from polyad_runtime.errors import PolyadError
from polyad_train.models.cp import RANK_MULTIPLE, Form, LayerPlan
from polyad_train.models.gan_int_cls import CONDITION_SIZE, GanIntClsConfig
from polyad_train.planning.latency import LatencyModel
from polyad_train.planning.sensitivity import Sensitivity

FORMS: tuple[Form, ...] = ("dense", "exact", "fast")  # where two tie, the earlier is named
DEFAULT_SPEEDUP = 4.0
_SIZES = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048)
_RESOLUTION = 0.002  # of the latency: plans that are closer than this count as equally fast


class Choice(NamedTuple):
    """The layers so far."""

    microseconds: float
    harm: float
    layers: tuple[tuple[str, LayerPlan], ...]


class Plan(NamedTuple):
    layers: dict[str, LayerPlan]
    speedup: float  # as predicted


class Planner:
    def __init__(self, teacher: GanIntClsConfig, sensitivities: dict[str, Sensitivity], latency: LatencyModel) -> None:
        self._teacher, self._sensitivities, self._latency = teacher, sensitivities, latency

    def plan(self, speedup: float | None, forms: Sequence[Form] = FORMS) -> Plan:
        teacher = self.predict(self._teacher.plan()).microseconds
        choices = self._search(lambda name: _candidates(self._teacher.plan()[name].channels, forms))
        most = teacher / choices[0].microseconds
        # Most of a small teacher's time is the call itself, and the smallest student would not be worth having.
        speedup = speedup or min(DEFAULT_SPEEDUP, 0.4 + 0.6 * most, most * (1 - _RESOLUTION))
        fast_enough = [choice for choice in choices if choice.microseconds * speedup <= teacher]
        if not fast_enough:
            raise PolyadError(
                f"The smallest student would be {most:.1f} times as fast as this "
                f"teacher, not {speedup:g}. Lower --speedup."
            )
        return Plan(dict(fast_enough[-1].layers), teacher / fast_enough[-1].microseconds)

    def predict(self, layers: dict[str, LayerPlan]) -> Choice:
        return self._search(lambda name: [layers[name]])[0]

    def _search(self, candidates: Callable[[str], Iterable[LayerPlan]]) -> list[Choice]:
        """Every plan that no faster one beats, fastest first. What follows a layer depends only on its channels."""
        fronts = {CONDITION_SIZE + self._teacher.noise_size: [Choice(self._latency.fixed(self._teacher), 0, ())]}
        for name in self._teacher.plan():
            extended: dict[int, list[Choice]] = {}
            for inputs, front in fronts.items():
                steps: dict[int, list[Choice]] = {}
                for plan in candidates(name):
                    outputs = inputs if name.startswith("block") else plan.channels
                    steps.setdefault(outputs, []).append(Choice(*self._cost(name, inputs, plan), ((name, plan),)))
                for outputs, own in steps.items():
                    extended.setdefault(outputs, []).extend(_joined(front, _unbeaten(own)))
            fronts = {outputs: _unbeaten(choices) for outputs, choices in extended.items()}
        last = self._sensitivities["to_image.0"]
        return _unbeaten(
            choice
            for inputs, front in fronts.items()
            for choice in _joined(
                front, [Choice(self._latency.to_image(inputs), last.harm(inputs, 3, LayerPlan(3)), ())]
            )
        )

    def _cost(self, name: str, inputs: int, plan: LayerPlan) -> tuple[float, float]:
        """Latency and harm."""
        side, width = int(name.partition("_")[2].removesuffix("px")), plan.channels
        if name.startswith("block"):
            squeeze, middle, back = (self._sensitivities[f"to_{side}px.1.branch.{index}.0"] for index in (0, 2, 4))
            harm = squeeze.harm(inputs, width, LayerPlan(width)) + middle.harm(width, width, plan)
            return self._latency.block(side, inputs, plan), harm + back.harm(width, inputs, plan)
        latency = self._latency.vector_to_4px(inputs, plan) if side == 4 else self._latency.doubling(side, inputs, plan)
        return latency, self._sensitivities[f"{name}.0.0"].harm(inputs, width, plan)


def _candidates(widest: int, forms: Sequence[Form]) -> Iterator[LayerPlan]:
    for channels in [size for size in _SIZES if size < widest] + [widest]:
        if "dense" in forms:
            yield LayerPlan(channels)
        for rank in (size for size in _SIZES if size <= max(4 * channels, RANK_MULTIPLE)):
            yield from (LayerPlan(channels, form, rank) for form in forms if form != "dense")


def _joined(firsts: list[Choice], seconds: list[Choice]) -> Iterator[Choice]:
    for first in firsts:
        for second in seconds:
            yield Choice(
                first.microseconds + second.microseconds, first.harm + second.harm, first.layers + second.layers
            )


def _unbeaten(choices: Iterable[Choice]) -> list[Choice]:
    front: list[Choice] = []
    since = 0.0
    for choice in sorted(choices, key=lambda choice: choice[:2]):
        if front and choice.harm >= front[-1].harm:
            continue
        if front and choice.microseconds < since * (1 + _RESOLUTION):
            front[-1] = choice
        else:
            front.append(choice)
            since = choice.microseconds
    return front
