"""Quality scores as text."""

from polyad_runtime.quality.scores import FEWEST_FOR_FID, Quality, protocol_differences


def describe(result: Quality, baseline: Quality) -> str:
    """With the change from `baseline`, if that is another result under the same protocol."""
    protocol, basis = result.protocol, result.protocol.basis
    unlike = protocol_differences(protocol, baseline.protocol)
    compared = result is not baseline and not unlike

    def distance(value: float, before: float) -> str:
        return f"{value:.2f} ({value / before - 1:+.1%})" if compared and before else f"{value:.2f}"

    fid, kid = distance(result.fid, baseline.fid), f"{1000 * result.kid:.2f} +- {1000 * result.kid_margin:.2f} (95%)"
    network = "" if basis.published_inception else " (torchvision)"
    if protocol.leads_with_kid:
        rows = {f"KID x 1000{network}": kid, f"FID{network}": f"{fid}, biased with under {FEWEST_FOR_FID:,} pictures"}
    else:
        rows = {f"FID{network}": fid, f"KID x 1000{network}": kid}
    rows["DINOv2 distance"] = distance(result.dino_distance, baseline.dino_distance)
    rows["Inception Score"] = f"{result.inception_score:.2f} (ImageNet classes)"
    rows["R-precision"] = (
        "not measured: the files are not named 0.png, 1.png and so on, so their captions are unknown"
        if result.r_precision is None
        else f"{result.r_precision:.1f}%; real images score {result.real_r_precision:.1f}%"
    )
    if result.paired:
        rows["Paired"] = str(result.paired)
    rows["Protocol"] = str(protocol)
    if unlike:
        rows["Not compared"] = f"with {baseline.source}, as the protocols differ in {', '.join(unlike)}"
    return "\n".join([result.source, *(f"  {name:<25} {value}" for name, value in rows.items())])
