"""Read saved results, and gather the scores that may be compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TypeVar

import msgspec

from polyad_runtime.errors import PolyadError
from polyad_runtime.files import read_json_text
from polyad_runtime.latency import Latency, RouteLatency
from polyad_runtime.quality.likeness import Likeness
from polyad_runtime.quality.scores import Protocol, Quality

T = TypeVar("T")
Result = Latency | RouteLatency | Quality | Likeness


@dataclass(frozen=True)
class Scores:
    """Sources that were scored under one protocol. A score that was not measured is None."""

    protocol: str
    lead: str  # the column to judge by
    rows: dict[str, dict[str, float | None]]


def read_results(path: Path) -> list[Result]:
    advice = "Save what edge-bench latency or edge-bench quality prints with --json."
    try:
        results = msgspec.json.decode(read_json_text(path), type=list[Result])
    except (msgspec.DecodeError, UnicodeError) as error:
        raise PolyadError(f"{path} holds no results ({error}). {advice}") from error
    if not results:
        raise PolyadError(f"{path} holds no results: its list is empty. {advice}")
    return results


def of_kind(kind: type[T], results: Sequence[Result]) -> list[T]:
    return [result for result in results if isinstance(result, kind)]


def gather_scores(results: Sequence[Result]) -> list[Scores]:
    return _quality_scores(of_kind(Quality, results)) + _likeness_scores(of_kind(Likeness, results))


def _quality_scores(results: list[Quality]) -> list[Scores]:
    """A source's scores are averaged over its sets of seeds, and meet only sources with the same sets."""
    by_seed: dict[tuple[Protocol, str], dict[int | None, Quality]] = {}
    for result in results:
        but_for_seed = msgspec.structs.replace(result.protocol, first_seed=None)
        by_seed.setdefault((but_for_seed, result.source), {})[result.protocol.first_seed] = result
    tables: dict[object, Scores] = {}
    for (but_for_seed, source), own in by_seed.items():
        first, *_ = repeats = list(own.values())
        seeds = "" if None in own else f"; the mean over first seeds {', '.join(map(str, own))}"
        network = "FID" if first.protocol.basis.published_inception else "torchvision's"
        protocol = (
            f"{first.protocol}{seeds}; {network} Inception. Real images' R-precision: {first.real_r_precision:.1f}%."
        )
        lead = "KID x 1000" if first.protocol.leads_with_kid else "FID"
        table = tables.setdefault((but_for_seed, frozenset(own)), Scores(protocol, lead, {}))
        columns = [_columns(result) for result in repeats]
        table.rows[source] = {name: _mean([one[name] for one in columns]) for name in columns[0]}
    return list(tables.values())


def _columns(result: Quality) -> dict[str, float | None]:
    return {
        "FID": result.fid,
        "KID x 1000": 1000 * result.kid,
        "its 95% margin": 1000 * result.kid_margin,
        "DINOv2 distance": result.dino_distance,
        "Inception Score": result.inception_score,
        "R-precision, %": result.r_precision,
        "PSNR, dB": result.paired.psnr if result.paired else None,
        "SSIM": result.paired.ssim if result.paired else None,
    }


def _mean(values: list[float | None]) -> float | None:
    measured = [value for value in values if value is not None]
    return fmean(measured) if len(measured) == len(values) else None


def _likeness_scores(results: list[Likeness]) -> list[Scores]:
    tables: dict[object, Scores] = {}
    for result in results:
        original = result.paired.against
        protocol = f"{result.samples:,} pictures against those of {original}, on the same prompts and seeds."
        itself: dict[str, dict[str, float | None]] = {original: {"PSNR, dB": None, "SSIM": 1.0}}
        key = original, result.samples, result.prompts, result.first_seed
        table = tables.setdefault(key, Scores(protocol, "SSIM", itself))
        table.rows[result.source] = {"PSNR, dB": result.paired.psnr, "SSIM": result.paired.ssim}
    return list(tables.values())
