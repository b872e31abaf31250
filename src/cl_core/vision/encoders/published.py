"""What a publisher says of its image encoder: where the weights are, and what input they expect."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cl_core.config.vision import Network, Resizing
from cl_core.data.hub import HUB_ADVICE
from cl_core.errors import UserError, unknown
from cl_core.files import read_json, signature

PILLOW_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


@dataclass(frozen=True)
class Publication:
    source: str
    """The URL of the weights, or their Hub id."""
    mean: tuple[float, ...]
    std: tuple[float, ...]
    resize: int
    crop: int
    interpolation: str
    has_one_size: bool = False
    architecture: dict[str, Any] | None = None
    reads_bgr: bool = False
    fit: str = "crop"
    """How it makes a photo square."""
    floors_margin: bool = False
    """Of an odd margin, transformers leaves the smaller half before the crop. torchvision rounds."""

    def resizing(self, network: Network) -> Resizing:
        """Where images are stored larger, taking their centre has already cut off some of the margin."""
        resize = max(self.crop, round(self.resize * network.image_size / network.stored_side))
        resize = self.crop if network.preprocessing == "uncropped" else resize
        start = (resize - self.crop) // 2 if self.floors_margin else round((resize - self.crop) / 2)
        return Resizing(resize=resize, crop=self.crop, start=start, interpolation=self.interpolation)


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
    resizing = own.resize_size[0], own.crop_size[0], own.interpolation.value
    return Publication(str(weights.url), tuple(own.mean), tuple(own.std), *resizing, name.startswith("vit_"))


def of_timm(name: str) -> Publication:
    import timm

    try:
        own = timm.models.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        raise UserError(unknown("timm model", name, timm.list_models(pretrained=True))) from None
    if own is None or not own.hf_hub_id:
        raise UserError(f"timm publishes no weights for {name}. Choose another encoder, or set `pretrained: false`.")
    side, mean, std = own.input_size[-1], tuple(map(float, own.mean)), tuple(map(float, own.std))
    resizing = int(side / (own.crop_pct or 1)), side, own.interpolation
    fits = {"squash": "squash", "border": "border:#" + "".join(f"{round(255 * x):02x}" for x in mean)}
    return Publication(
        str(own.hf_hub_id), mean, std, *resizing, own.fixed_input_size, fit=fits.get(own.crop_mode, "crop")
    )


def of_transformers(name: str, folder: Path) -> Publication:
    """Until the model is in `folder`, its two small files come from the Hub."""
    files = [_settings_file(name, folder, file) for file in ("config.json", "preprocessor_config.json")]
    return _measured(name, files[0].parent, *map(signature, files))


@cache
def _measured(name: str, folder: Path, *signatures: tuple[int, ...]) -> Publication:
    """Each kind of processor reads its settings in its own way, so see what it makes of a square on black."""
    processor, (white, red, wide) = _processed(name, folder)
    crop = white.shape[2]
    black, span = white[:, 0, 0], white[:, crop // 2, crop // 2] - white[:, 0, 0]
    reads_bgr = bool(red[2, crop // 2, crop // 2] - black[2] > span[2] / 2)
    mean, std = (tuple(round(x, 4) + 0.0 for x in own.tolist()) for own in (-black / span, 1 / span))
    if reads_bgr:
        mean, std = mean[::-1], std[::-1]
    square = ((white[0, crop // 2] - black[0]) / span[0]).sum().item()
    resizing = round(2 * square), crop, PILLOW_FILTERS.get(processor.resample, "bicubic")
    unread = ("id2label", "label2id", "_name_or_path", "transformers_version", "torch_dtype", "dtype")
    architecture = {key: value for key, value in read_json(folder / "config.json").items() if key not in unread}
    fit = "squash" if ((wide[0, crop // 2] - black[0]) / span[0]).mean() > 0.25 else "crop"
    return Publication(name, mean, std, *resizing, False, architecture, reads_bgr, fit, floors_margin=True)


def _processed(name: str, folder: Path) -> tuple[Any, Any]:
    """The processor, and its output for a white and a red square that are half as wide as the picture, and for a wide
    picture that is white outside its central square."""
    import transformers
    from PIL import Image, ImageOps

    pictures = [ImageOps.expand(Image.new("RGB", (512, 512), colour), 256) for colour in ("white", "red")]
    pictures.append(ImageOps.expand(Image.new("RGB", (512, 512)), (512, 0), "white"))
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        pixels = [processor(picture, return_tensors="pt").pixel_values[0].double() for picture in pictures]
    except Exception as error:  # A processor may raise anything.
        raise UserError(f"transformers cannot run the processor of {name} ({error!s:.200}). Check `encoder`.") from None
    if pixels[0].shape != (3, pixels[0].shape[-1], pixels[0].shape[-1]):
        raise UserError(f"the processor of {name} does not give one square colour image. Choose another `encoder`.")
    return processor, pixels


def _settings_file(name: str, folder: Path, file: str) -> Path:
    if not folder.is_dir():
        return _from_hub(name, folder, file)
    if not (folder / file).is_file():
        raise UserError(f"{folder} lacks {file}. Save the model and its image processor with `save_pretrained`.")
    return folder / file


@cache
def _from_hub(name: str, folder: Path, file: str) -> Path:
    """Planning asks for every run."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file))
    except Exception as error:  # The client raises the errors of several HTTP libraries, and its own.
        raise UserError(
            f"could not get {file} of https://huggingface.co/{name} ({type(error).__name__}: {error!s:.200}). Check "
            f"`encoder`. {HUB_ADVICE} Or put the model's files in {folder}"
        ) from None
