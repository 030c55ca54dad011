"""The one training loop, for every model, recipe and device."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator

import torch
from torch import nn

from polyad_runtime.errors import PolyadError
from polyad_train.average import WeightAverage
from polyad_train.budget import Allowance, Spent, allow
from polyad_train.checkpoint import load_checkpoint, save_checkpoint
from polyad_train.config import Settings
from polyad_train.data.batches import CaptionBatches
from polyad_train.hardware import Hardware
from polyad_train.models import TextToImage
from polyad_train.monitor import Monitor
from polyad_train.recipes import Phase
from polyad_train.recipes.base import Losses
from polyad_train.run import Run, TrainingSummary
from polyad_train.validation import BestModel

SECONDS_BETWEEN_CHECKPOINTS = 120.0
STEPS_BETWEEN_VALIDATIONS = 1000  # in steps, not seconds, so that a resumed run keeps the same weights
_SECONDS_BETWEEN_REPORTS = 1.0

Observer = Callable[[float, Losses], None]  # called after each step, with the phase's fraction


class NonFiniteError(PolyadError):
    """Training diverged."""


class Loop:
    def __init__(
        self,
        run: Run,
        settings: Settings,
        model: TextToImage,
        phases: list[Phase],
        batches: CaptionBatches,
        hardware: Hardware,
        observe: Observer | None = None,
    ) -> None:
        self.run, self.settings, self.batches, self.hardware = run, settings, batches, hardware
        self.model, self.phases, self.observe = model, phases, observe
        self.average = WeightAverage(model)
        self.best = BestModel(self.average.model)
        self.parts = {name: part for phase in phases for name, part in phase.parts.items()}
        self.parts |= {"model": model, "average": self.average.model, "best": self.best}
        # One entry for each phase that has begun; the last is the current one.
        self.spent = load_checkpoint(run.resume_path, self.parts) if run.resume_path.exists() else [Spent()]

    @property
    def phase(self) -> Phase:
        return self.phases[len(self.spent) - 1]

    @property
    def step(self) -> int:
        return sum(spent.steps for spent in self.spent)

    def summary(self) -> TrainingSummary:
        begun = zip(self.phases, self.spent, strict=False)
        steps = sum(spent.steps for phase, spent in begun if not phase.claim.most_steps)
        return TrainingSummary(
            steps=steps,
            kept_step=int(self.best.step) or steps,
            minutes=round(sum(spent.seconds for spent in self.spent) / 60, 2),
            finished=self.phase is self.phases[-1] and self._fraction() == 1,
            hardware=str(self.hardware),
        )

    def train(self, say: Callable[[str], None]) -> TrainingSummary:
        """Train until the budget is spent, or until Ctrl-C or SIGTERM; either way the run is saved."""
        folder, budget = self.run.folder, self.settings.budget
        if self.summary().finished:
            say(f"{folder} has already had its {budget}. Give a larger budget to train it further.")
        else:
            say(f"{'Resuming' if self.step else 'Training'} {folder}: {budget} on {self.hardware}.")
        with Monitor(self.run, self.step) as monitor, _stop_requests() as stop:
            while True:
                self._train_phase(monitor, stop)
                if stop.is_set() or self.phase is self.phases[-1]:
                    break
                self.spent.append(Spent())
            self._save(monitor)
        return self.summary()

    def _train_phase(self, monitor: Monitor, stop: threading.Event) -> None:
        phase, spent = self.phase, self.spent[-1]
        if self._fraction() < 1:
            phase.begin()
        last_report = last_save = time.monotonic()
        origin, reported_steps = last_report - spent.seconds, spent.steps
        while (fraction := self._fraction()) < 1 and not stop.is_set():
            self._seed()
            losses = phase.step(self.batches.at(spent.steps, phase.batch_size), fraction)
            if self.observe:
                self.observe(fraction, losses)
            self.average.update(spent.steps)
            now = time.monotonic()
            spent.steps, spent.seconds = spent.steps + 1, now - origin
            # Reading a loss waits for the device, so it is not done at every step.
            if now - last_report >= _SECONDS_BETWEEN_REPORTS or spent.steps == 1:
                self._stop_unless_finite(list(losses.values()), "A loss")
                steps_per_second = (spent.steps - reported_steps) / max(now - last_report, 1e-6)
                monitor.show_progress(
                    phase.name,
                    self.step,
                    self._fraction(),
                    self._seconds_left(steps_per_second),
                    steps_per_second * phase.batch_size,
                    {name: loss.item() for name, loss in losses.items()},
                )
                last_report, reported_steps = now, spent.steps
            if phase.validation and (spent.steps % STEPS_BETWEEN_VALIDATIONS == 0 or self._fraction() == 1):
                self._validate(phase.validation, monitor)
            if now - last_save >= SECONDS_BETWEEN_CHECKPOINTS:
                self._save(monitor)
                last_save = time.monotonic()

    def _seed(self) -> None:
        # Seeding each step afresh leaves no random state to save. torch's CPU generator keeps only 32 bits.
        torch.manual_seed((self.settings.seed * 0x9E3779B1 + self.step + 1) % 2**32)

    def _allowance(self) -> Allowance:
        earlier = [(phase.claim, spent) for phase, spent in zip(self.phases, self.spent[:-1], strict=False)]
        return allow(self.settings.budget, len(self.batches) / self.phase.batch_size, self.phase.claim, earlier)

    def _fraction(self) -> float:
        return self._allowance().fraction(self.spent[-1])

    def _seconds_left(self, steps_per_second: float) -> float:
        """Of the whole run. With a budget in steps, a preparing phase can only speak for itself."""
        budget, claim = self.settings.budget, self.phase.claim
        if budget.unit == "minutes":
            return max(0.0, 60 * budget.amount - sum(spent.seconds for spent in self.spent))
        steps = self._allowance().steps / (1 if claim.most_steps else claim.share)
        return max(0.0, steps - self.spent[-1].steps) / steps_per_second

    def _validate(self, validation: Callable[[TextToImage], float], monitor: Monitor) -> None:
        self._settle_average()
        score = validation(self.average.model)
        monitor.show_score(score, self.step)
        self.best.consider(self.average.model, score, self.summary().steps)

    def _settle_average(self) -> None:
        networks = [part for part in self.parts.values() if isinstance(part, nn.Module)]
        self._stop_unless_finite([weight for network in networks for weight in network.parameters()], "A weight")
        self._seed()
        self.average.recompute_statistics(self.batches, self.settings.model.size)

    def _save(self, monitor: Monitor) -> None:
        self._settle_average()
        save_checkpoint(self.run.resume_path, self.parts, self.spent)
        if (summary := self.summary()).steps:
            self.run.write_model(self.best.model if self.best.step else self.average.model, summary)
            monitor.show_samples(self.average.model, self.step)

    def _stop_unless_finite(self, tensors: list[torch.Tensor], what: str) -> None:
        if not all(tensor.isfinite().all() for tensor in tensors):
            raise NonFiniteError(
                f"{what} became non-finite by step {self.step}, so training stopped. The last checkpoint, if "
                "there was one, is untouched. Try --precision fp32, or a new run with another --seed."
            )


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into an event, so that a checkpoint never holds half a step."""
    stop = threading.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
