"""Downloads into the data folder. Each is checked, retried, and appears whole or not at all."""

import gzip
import hashlib
import shutil
import tempfile
import zlib
from pathlib import Path
from typing import Any

from cl_core.config.catalog import Download
from cl_core.data.hub import HUB_ADVICE
from cl_core.data.models import MODEL_CARD, REVISION_FILE
from cl_core.deleting import delete_scratch
from cl_core.errors import UserError
from cl_core.files import file_digest, write_json
from cl_core.jobs.job import Job
from cl_core.store.steps import Context, Facts, Step

TIMEOUT_SECONDS = 60
MODEL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors"]
MODULE_FILES = ["[0-9]*_*/*.json", "[0-9]*_*/model*.safetensors"]
"""Those of sentence-transformers, in folders such as 1_Pooling."""


class Destination(Context):
    target: str
    entry: Download | None = None
    """Of a file in the catalog, with the user's mirror."""


class DownloadStep(Step[Facts]):
    is_stored = is_reported = uses_torch = is_learning = False

    context: Destination

    @property
    def target(self) -> str:
        return self.context.target


class DownloadFile(DownloadStep):
    kind = "download_file"
    function = "cl_core.jobs.downloads.download_file"

    url: str
    checksum: str | None


class DownloadBackbone(DownloadStep):
    kind = "download_backbone"
    function = "cl_core.jobs.downloads.download_backbone"

    backbone: str
    revision: str


def download_file(job: Job[DownloadFile, Facts]) -> None:
    from cl_core.jobs.fetching import fetch

    entry = job.step.context.entry or Download(url=job.step.url, checksum=job.step.checksum)

    def progress(done: int, whole: int | None) -> None:
        job.progress("kB", done // 1000, max(done, whole or int(1e6 * (entry.megabytes or 0))) // 1000)

    job.say(f"downloading {entry.address}")
    fetch(entry.address, Path(job.step.target), lambda path: not _mismatch(path, entry), progress)


def check_download(path: Path, download: Download) -> None:
    """Check a file that may have been put in the data folder by hand."""
    if mismatch := _mismatch(path, download):
        raise UserError(f"{path} has {mismatch}. Delete it, and it is downloaded again from {download.address}")


def _mismatch(path: Path, download: Download) -> str:
    algorithm, _, expected = (download.checksum or "").partition(":")
    if download.checksum and (found := _checksum(path, algorithm)) not in (expected, *download.equivalents):
        return f"the {algorithm} {found}, not {expected}"
    return ""


def _checksum(path: Path, algorithm: str) -> str:
    """`git` is the id of the file's blob. `gunzip` is the same however a mirror packed the file."""
    if algorithm == "gunzip":
        try:
            return hashlib.md5(gzip.decompress(path.read_bytes())).hexdigest()
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return "none"
    if algorithm != "git":
        return file_digest(path, algorithm)
    return hashlib.sha1(b"blob %d\0" % path.stat().st_size + path.read_bytes()).hexdigest()


def download_backbone(job: Job[DownloadBackbone, Facts]) -> None:
    from huggingface_hub import HfApi, constants, snapshot_download

    name, target = job.step.backbone, Path(job.step.target)
    job.say(f"downloading {name}")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as temporary:
        folder = Path(temporary) / "model"
        wanted: dict[str, Any] = {"allow_patterns": MODEL_FILES + MODULE_FILES, "ignore_patterns": "[!0-9]*/*"}
        try:
            if constants.HF_HUB_OFFLINE:
                # A snapshot's folder is named after its commit.
                cached = Path(snapshot_download(name, revision=job.step.revision, local_files_only=True, **wanted))
                commit = cached.name
                folder.mkdir()
                for file in (x.relative_to(cached) for own in wanted["allow_patterns"] for x in cached.glob(own)):
                    (folder / file).parent.mkdir(exist_ok=True)
                    shutil.copyfile(cached / file, folder / file)
            else:
                commit = str(HfApi().model_info(name, revision=job.step.revision, timeout=TIMEOUT_SECONDS).sha)
                wanted["allow_patterns"].append(MODEL_CARD)
                snapshot_download(name, revision=commit, local_dir=folder, **wanted)
        except Exception as error:  # The client raises the errors of several HTTP libraries, and its own.
            raise UserError(
                f"could not download https://huggingface.co/{name} ({type(error).__name__}: {error!s:.200}). Check "
                f"`backbone`. {HUB_ADVICE} Or put the model's config, tokenizer and safetensors files in {target}"
            ) from None
        if not any(folder.glob("*.safetensors")):
            raise UserError(f"{name} has no safetensors weights. Save it with `save_pretrained`, and name that folder.")
        delete_scratch(folder / ".cache")
        write_json(folder / REVISION_FILE, {"id": name, "commit": commit})
        folder.rename(target)
