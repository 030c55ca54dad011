"""The quality statistics, on features that are n x size arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CANDIDATE_CAPTIONS = 100
_BLOCK = 1024
_NORMAL_95 = 1.96


def frechet_distance(first: NDArray, second: NDArray) -> float:
    """Between the Gaussians with these samples' means and covariances."""
    roots, means = [], []
    for sample in (first.astype(np.float64), second.astype(np.float64)):
        means.append(sample.mean(axis=0))
        # R of the QR factors has R'R = covariance. With it no matrix root is needed, and few samples are no trouble.
        roots.append(np.linalg.qr(sample - means[-1], mode="r") / np.sqrt(len(sample) - 1))
    overlap = np.linalg.svd(roots[0] @ roots[1].T, compute_uv=False).sum()
    spread = sum(np.square(root).sum() for root in roots)
    return max(0.0, float(np.square(means[0] - means[1]).sum() + spread - 2 * overlap))


class Estimate(NamedTuple):
    value: float
    margin: float  # half the width of the 95% interval


def kernel_distance(first: NDArray, second: NDArray) -> Estimate:
    """KID: the unbiased squared MMD under a cubic kernel, over all pairs, with a jackknife interval."""
    first, second = first.astype(np.float64), second.astype(np.float64)
    value = variance = 0.0
    for own, other in ((first, second), (second, first)):
        count = len(own)
        within = _kernel_sums(own, own) - (np.square(own).mean(axis=1) + 1) ** 3
        across = _kernel_sums(own, other) / len(other)
        value += within.sum() / (count * (count - 1)) - across.mean()
        # What leaving out each sample would change, up to a constant.
        left_out = -2 * within / ((count - 1) * (count - 2)) + 2 * across / (count - 1)
        variance += (count - 1) * left_out.var()
    return Estimate(float(value), _NORMAL_95 * float(np.sqrt(variance)))


def _kernel_sums(rows: NDArray, columns: NDArray) -> NDArray:
    sums = []
    for start in range(0, len(rows), _BLOCK):
        base = rows[start : start + _BLOCK] @ columns.T / rows.shape[1] + 1
        sums.append(np.einsum("ij,ij,ij->i", base, base, base))
    return np.concatenate(sums)


def inception_score(logits: NDArray, splits: int = 10) -> float:
    """The mean over consecutive splits, so the samples must be in no particular order."""
    logits = logits.astype(np.float64)
    log_p = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    scores = []
    for part in np.array_split(log_p, splits):
        log_marginal = np.logaddexp.reduce(part, axis=0) - np.log(len(part))
        scores.append(np.exp((np.exp(part) * (part - log_marginal)).sum(axis=1).mean()))
    return float(np.mean(scores))


def r_precision(pictures: NDArray, own: NDArray, captions: NDArray, caption_owners: NDArray) -> float:
    """The percentage of pictures nearer to their own caption than to each of 99 captions of other images.

    `pictures` and `captions` are unit vectors, `own` is each picture's row in `captions`, and `caption_owners`
    is each caption's image. A rival that reads exactly like the own caption is no rival.
    """
    chooser, hits = np.random.default_rng(0), 0
    for picture, row in zip(pictures, own, strict=True):
        others = np.flatnonzero(caption_owners != caption_owners[row])
        rivals = captions[chooser.choice(others, CANDIDATE_CAPTIONS - 1, replace=len(others) < CANDIDATE_CAPTIONS - 1)]
        rivals = rivals[np.abs(rivals - captions[row]).max(axis=1) > 1e-5]
        hits += bool((rivals @ picture < captions[row] @ picture).all())
    return 100 * hits / len(pictures)


def ssim(pictures: NDArray[np.uint8], references: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Each picture's structural similarity (Wang et al. 2004): an 11 px Gaussian window, averaged over R, G, B."""
    offsets = np.arange(pictures.shape[1]) - np.arange(5, pictures.shape[1] - 5)[:, None]
    window = np.exp(-np.square(offsets) / (2 * 1.5**2)) * (np.abs(offsets) <= 5)
    window /= window.sum(axis=1, keepdims=True)
    x, y = (np.moveaxis(one, 3, 1) / 255 for one in (pictures, references))
    mean_x, mean_y, squares, product = (window @ one @ window.T for one in (x, y, x * x + y * y, x * y))
    powers, joint = mean_x**2 + mean_y**2, mean_x * mean_y
    brightness = (2 * joint + 0.01**2) / (powers + 0.01**2)
    structure = (2 * (product - joint) + 0.03**2) / (squares - powers + 0.03**2)
    return (brightness * structure).mean(axis=(1, 2, 3))
