"""What makes an image set's score meaningless, and can be seen before training."""

from collections import Counter
from collections.abc import Mapping

from cl_core.config.schema import Dataset, Split
from cl_core.data.findings import Findings
from cl_core.errors import UserError
from cl_core.vision.data.class_names import ClassName
from cl_core.vision.data.contrast import check_contrast, range_advice
from cl_core.vision.data.ids import check_ids
from cl_core.vision.data.overlap import NOT_COPIES, Overlap
from cl_core.vision.data.relatives import Likeness, copies
from cl_core.vision.data.scanning import Scan
from cl_core.vision.data.traits import LOSSES

LONGEST_CROPPED = 2
"""An image that is longer, for its width, loses most of itself to the central square."""


def inspect(dataset: Dataset, scans: Mapping[Split, Scan], findings: Findings) -> Overlap:
    """Returns what a study needs in order to check its own tasks."""
    check_ids(scans, bool(dataset.domains), findings)
    everything = [image for found in scans.values() for image in found]
    _contrast(everything, findings)
    _losses(everything, findings)
    if dataset.fit in (None, "crop") and (cut := [x for x in everything if x.traits.aspect > LONGEST_CROPPED]):
        finding = (
            f"{len(cut)} of {len(everything)} images lose over half of their length when they are cropped to a square"
        )
        if dataset.fit is None and len(cut) > len(everything) / 2:
            raise UserError(
                f"{finding}, such as {cut[0].name}. If they are images, set `fit` to `squash` or `border`, which keep "
                "the whole image, or to `crop`."
            )
        findings.caution(finding)
    likeness: Likeness = "pixels" if "near_copies" in dataset.allow else "near"
    if likeness == "pixels":
        findings.caution("near copies count as different images")
    names = copies(everything, likeness)
    _shared_by_classes(everything, names, bool(dataset.domains), findings)
    overlap = Overlap(scans, dict(zip((x.digest for x in everything), names, strict=True)))
    overlap.check_whole(findings)
    return overlap


def _contrast(images: Scan, findings: Findings) -> None:
    traits = [x.traits for x in images]
    stored = min(x.low for x in traits), max(x.high for x in traits)
    check_contrast(stored, (min(x.darkest for x in traits), max(x.brightest for x in traits)), findings)
    if len({x.high <= 1 for x in traits if x.is_float and x.high > 0}) > 1:
        raise UserError(
            "some float images have no value above 1 and others do, so only the former would be multiplied by 255. "
            f"{range_advice(*stored)}"
        )


def _losses(images: Scan, findings: Findings) -> None:
    sizes, harmed = Counter(x.label for x in images), [x for x in images if x.traits.loss]
    for loss in dict.fromkeys(x.traits.loss for x in harmed):
        own = [x for x in harmed if x.traits.loss == loss]
        finding = f"{len(own)} of {len(images)} images {LOSSES[loss]}"
        if any(count > sizes[label] / 2 for label, count in Counter(x.label for x in own).items()):
            bands = "[4]` for the strokes alone" if loss == "white" else "[1, 2, 3]`, or another three or one"
            findings.doubt("lost_bands", finding, f"One is {own[0].name}. Set `bands: {bands}.")
        else:
            findings.caution(finding)


def _shared_by_classes(images: Scan, names: list[str], has_domains: bool, findings: Findings) -> None:
    labels = [ClassName.read(x.label, has_domains).plain for x in images]
    holders: dict[str, dict[str, str]] = {}
    for image, label, name in zip(images, labels, names, strict=True):
        holders.setdefault(name, {}).setdefault(label, image.name)
    torn = [(label, name) for label, name in zip(labels, names, strict=True) if len(holders[name]) > 1]
    if not torn:
        return
    sizes, counts = Counter(labels), Counter(label for label, _ in torn)
    worst = max(counts, key=lambda label: counts[label] / sizes[label])
    pair = " and ".join(list(holders[next(name for label, name in torn if label == worst)].values())[:2])
    finding = f"{len(torn)} of {len(images)} images have a copy in another class"
    if counts[worst] > sizes[worst] / 2:
        cure = f"That is most of {worst!r}, as with {pair}. Give each image one class. {NOT_COPIES}"
        findings.doubt("shared_images", finding, cure)
    else:
        findings.caution(finding)
        findings.warn(f"{findings.name}: {pair} are one picture, with two labels.")
