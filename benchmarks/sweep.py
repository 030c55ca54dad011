"""What the experiments share: train each variation, judge it, and print a table."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import torch
from typer import Option

from benchmarks.tables import Row, print_table
from polyad_export.export import export
from polyad_runtime import Generator
from polyad_runtime.cli.common import log
from polyad_runtime.quality.reference import QualityReference
from polyad_runtime.quality.scores import Quality, score_all
from polyad_runtime.quality.sources import from_prompts
from polyad_train.backbones.resnet import load_backbone
from polyad_train.data import CaptionedImages, read_test_data, read_training_data
from polyad_train.data.batches import Batches
from polyad_train.data.builtin.shapes import share_named
from polyad_train.device.hardware import Hardware
from polyad_train.evaluation.validation import BackboneDistance
from polyad_train.fit import fit
from polyad_train.runs.run import Run
from polyad_train.runs.settings import Settings

Data = Annotated[str, Option(help="As for edge-train fit.")]
Against = Annotated[Path | None, Option(help="A folder that edge-reference wrote; adds FID, IS and R-precision.")]
Out = Annotated[Path, Option(help="Where the runs go. The same command resumes them.")]


def score_bundle(bundle: Path, against: QualityReference, samples: int | None = None) -> Quality:
    prompts, count = [caption.text for caption in against.captions], samples or against.manifest.basis.real_images
    return score_all([from_prompts(Generator.load(bundle), prompts, count, 0)], against)[0]


class Laboratory:
    def __init__(
        self, data: str, size: int, out: Path, backbone: str, backbone_file: Path | None, reference: Path | None
    ) -> None:
        self.train = read_training_data(data, size)
        self.test = read_test_data(data, size) or self.train
        self._out, self._backbone, self._backbone_file, self._reference = out, backbone, backbone_file, reference

    def sweep(
        self,
        title: str,
        variations: Iterable[tuple[Row, Settings]],
        judge_further: Callable[[Run, CaptionedImages], Row] = lambda run, test: {},
    ) -> None:
        """Variations with the same row are one run."""
        rows = []
        for row, settings in variations:
            run = Run(self._out / "-".join(row.values()).replace("%", ""), scratch=True)
            if not fit(run, settings, self.train, Hardware(), self._backbone_file, log).finished:
                raise SystemExit("Stopped. The same command resumes.")
            rows.append(row | self._judge(run) | judge_further(run, self.test))
        print_table(f"{title} on {self.train.name}, {settings.budget} each", rows)

    def _judge(self, run: Run) -> Row:
        (model, _), tokenizer, cpu = run.read_model(), run.read_tokenizer(), Hardware("cpu", "fp32")
        torch.manual_seed(0)
        batches = Batches(self.test.known_to(tokenizer), tokenizer, cpu.device, seed=0)
        backbone = load_backbone(self._backbone, self._backbone_file, batches, cpu)
        scores = {"Backbone distance": f"{BackboneDistance(backbone, batches)(model):.0f}"}
        if self.test.name == "shapes":
            prompts = [captions[0] for captions in self.test.captions]
            shares = share_named(model.draw(tokenizer, prompts, range(len(prompts))), prompts)
            scores |= {f"Drawn {kind}": f"{share:.0%}" for kind, share in shares.items()}
        if self._reference:
            against = QualityReference(self._reference, torch.get_num_threads())
            bundle = export(run, "onnx", "fp32", run.folder.with_name(f"{run.name}-bundle"))[0]
            quality = score_bundle(bundle, against)
            scores |= {"FID": f"{quality.fid:.1f}", "Inception Score": f"{quality.inception_score:.2f}"}
            scores["R-precision"] = f"{quality.r_precision:.1f}%"
        return scores
