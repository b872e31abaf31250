"""Tries a task's examples on the tokenizer that will read them."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from cl_core.data.findings import Findings
from cl_core.files import digest, read_note
from cl_core.plan.model import SCRATCH_FOLDER
from cl_core.store.inputs import KnownInputs
from cl_core.text.data.examples import Example
from cl_core.text.data.selection import Pools
from cl_core.text.model.backbones import BackboneType
from cl_core.text.model.token_losses import judge_losses, token_losses
from cl_core.text.planning.language_models import TOKENIZER_FILES

TIMEOUT_SECONDS = 10


def check_tokens(pools: Pools, metric: str, backbone: BackboneType, known: KnownInputs, findings: Findings) -> bool:
    """False if the tokenizer is not at hand. Loading one takes seconds, so the counts are remembered."""
    if backbone.folder is None:
        return True
    pairs = {split: sorted(_pairs(examples)) for split, examples in pools.items()}
    identity = ("tokens", metric, repr(replace(backbone, folder=None)), digest(pairs))
    if not (losses := known.recall(identity)):
        # Nearly all tokenizers know ASCII, and the first job tries the others.
        if not backbone.is_here and not all((x + y).isascii() for own in pairs.values() for x, y in own):
            backbone = replace(
                backbone, folder=_fetched(backbone.settings.backbone, backbone.settings.backbone_revision)
            )
        if _keeps_every_byte(str(backbone.folder)):
            return True
        if not (template := backbone.template()):
            return False
        losses = {
            x: token_losses(template, own, metric if backbone.writes_answers else None) for x, own in pairs.items()
        }
        known.remember(identity, losses)
    for split in pools:
        judge_losses(losses[split], "training" if split == "train" else split, backbone.name_key, findings)
    return True


def _pairs(examples: list[Example]) -> list[tuple[str, str]]:
    return [(example.input, example.targets[0]) for example in examples]


def _keeps_every_byte(folder: str) -> bool:
    described = read_note(Path(folder, "tokenizer.json"))
    return (described.get("decoder") or {}).get("type") == "ByteLevel" and not described.get("normalizer")


@cache
def _fetched(name: str, revision: str) -> str:
    """A folder with the tokenizer alone. It may stay empty, since the job that downloads the model says why."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    cache_folder = (SCRATCH_FOLDER / "tokenizers").absolute()
    wanted = [*TOKENIZER_FILES, "*config.json", "merges.txt", "*tokens*.json", "modules.json", "*.jinja"]
    # The client raises the errors of several HTTP libraries, and its own.
    with suppress(Exception), disable_progress_bars():
        return snapshot_download(
            name, revision=revision, cache_dir=cache_folder, allow_patterns=wanted, etag_timeout=TIMEOUT_SECONDS
        )
    return str(cache_folder)
