"""What a publisher says of its image encoder: where the weights are, and what input they expect."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cl_core.data.hub import HUB_ADVICE
from cl_core.errors import UserError, unknown
from cl_core.files import read_json

PILLOW_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


@dataclass(frozen=True)
class Publication:
    source: str
    """The URL of the weights, or their Hub id."""
    mean: tuple[float, ...]
    std: tuple[float, ...]
    resizing: dict[str, Any]
    """The arguments of `Resized`."""
    has_one_size: bool = False
    architecture: dict[str, Any] | None = None


def _resizing(resize: float, crop: int, interpolation: str) -> dict[str, Any]:
    return {"resize": max(int(resize), crop), "crop": crop, "interpolation": interpolation, "as_pillow": True}


def check_torchvision_name(name: str) -> None:
    import torchvision

    names = torchvision.models.list_models(torchvision.models)
    if name not in names:
        raise UserError(unknown("torchvision model", name, names))


def of_torchvision(name: str) -> Publication:
    import torchvision

    check_torchvision_name(name)
    weights = torchvision.models.get_model_weights(name).DEFAULT
    own = weights.transforms()
    resizing = _resizing(own.resize_size[0], own.crop_size[0], own.interpolation.value)
    return Publication(str(weights.url), tuple(own.mean), tuple(own.std), resizing, name.startswith("vit_"))


def of_timm(name: str) -> Publication:
    import timm

    try:
        own = timm.models.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        raise UserError(unknown("timm model", name, timm.list_models(pretrained=True))) from None
    if own is None or not own.hf_hub_id:
        raise UserError(f"timm publishes no weights for {name}. Choose another encoder, or set `pretrained: false`.")
    side, mean, std = own.input_size[-1], tuple(map(float, own.mean)), tuple(map(float, own.std))
    resizing = _resizing(side / (own.crop_pct or 1), side, own.interpolation)
    return Publication(str(own.hf_hub_id), mean, std, resizing, own.fixed_input_size)


def of_transformers(name: str, folder: Path) -> Publication:
    """Until the model is in `folder`, its two small files come from the Hub."""
    config, own = (_settings_file(name, folder, file) for file in ("config.json", "preprocessor_config.json"))
    side = _side(own.get("size", config.get("image_size", 224)))
    crop = _side(own["crop_size"]) if own.get("do_center_crop", True) and own.get("crop_size") else side
    # ConvNeXt's processor, which ResNets use too, crops only below this size.
    resize = side / (own.get("crop_pct") or 1) if side < 384 else side
    is_normalised = own.get("do_normalize", True)
    mean, std = (
        tuple(map(float, own.get(key, [0.5] * 3) if is_normalised else [neutral] * 3))
        for key, neutral in (("image_mean", 0), ("image_std", 1))
    )
    unread = ("id2label", "label2id", "_name_or_path", "transformers_version", "torch_dtype", "dtype")
    architecture = {key: value for key, value in config.items() if key not in unread}
    resizing = _resizing(resize, crop, PILLOW_FILTERS.get(own.get("resample", 2), "bicubic"))
    return Publication(name, mean, std, resizing, architecture=architecture)


def _side(size: Any) -> int:
    return int(size.get("shortest_edge") or size["height"]) if isinstance(size, dict) else int(size)


def _settings_file(name: str, folder: Path, file: str) -> dict[str, Any]:
    if folder.is_dir():
        if not (folder / file).is_file():
            raise UserError(f"{folder} lacks {file}. Save the model and its image processor with `save_pretrained`.")
        return dict(read_json(folder / file))
    return _from_hub(name, folder, file)


@cache
def _from_hub(name: str, folder: Path, file: str) -> dict[str, Any]:
    """Planning asks for every run."""
    from huggingface_hub import hf_hub_download

    try:
        return dict(read_json(Path(hf_hub_download(name, file))))
    except Exception as error:  # The client raises the errors of several HTTP libraries, and its own.
        raise UserError(
            f"could not get {file} of https://huggingface.co/{name} ({type(error).__name__}: {error!s:.200}). Check "
            f"`encoder`. {HUB_ADVICE} Or put the model's files in {folder}"
        ) from None
