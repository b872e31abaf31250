"""How images reach a GPU: in blocks, read ahead, and with crops that are resized together."""

import pytest
import torch
from scipy.stats import ks_2samp
from support import checksums, compute, plan_of, steps_of, vision_config
from torchvision import transforms

from cl_core.config.vision import Augmentation, Decoder, Network
from cl_core.train.stage import StepPosition
from cl_core.vision.batching import feed, images
from cl_core.vision.batching.augment import plain_view
from cl_core.vision.batching.resized_crop import draw_boxes, resized_crops
from cl_core.vision.encoders.networks import build_encoder
from cl_core.vision.inversion.decoder import ConditionalDecoder


def test_resized_crops_have_torchvisions_boxes_and_pixels():
    torch.manual_seed(0)
    pixels = torch.randint(256, (40, 3, 48, 48), dtype=torch.uint8)
    boxes = torch.cat(draw_boxes(4000, 48, pixels.device)).T.long()
    crop = transforms.RandomResizedCrop(24)
    theirs = torch.tensor([crop.get_params(pixels[0], crop.scale, crop.ratio) for _ in boxes])
    for measure in (*torch.eye(4), torch.tensor([1.0, 0, 1, 0]), torch.tensor([0.0, 0, 1, -1])):
        assert ks_2samp(boxes.float() @ measure, theirs.float() @ measure).pvalue > 0.01
    ours = resized_crops(pixels, *boxes[:40].T.float().split(2), 24)
    for image, box, view in zip(pixels, boxes.tolist(), ours, strict=False):
        expected = transforms.functional.resized_crop(image, *box, [24, 24], antialias=True)
        assert (view.int() - expected.int()).abs().max() <= 1


@pytest.mark.parametrize("resident_bytes", [0, 1 << 30])
def test_blocks_keep_images_with_their_labels_and_resume_anywhere(tmp_path, monkeypatch, resident_bytes):
    agenda = compute(vision_config(tmp_path, ["finetune"], stop_after=1))
    monkeypatch.setattr(images, "RESIDENT_BYTES", resident_bytes)
    monkeypatch.setattr(feed, "works_in_blocks", lambda device: True)
    monkeypatch.setattr(feed, "BLOCK_PIXELS", 3 * 8 * 8**2)
    [step], network = steps_of(agenda.plan, "train_encoder"), Network(image_size=8)
    held = images.Images(agenda.store.folder(step.roles["images"]), step.settings["task"], 0, "cpu")

    def order(epoch):
        return list(torch.randperm(27, generator=torch.Generator().manual_seed(epoch)).split(8))

    def drawn(first, **settings):
        source = feed.Feed(held, network, Augmentation(**settings), order, 2, ("test",))
        return [next(source.draw(StepPosition(*divmod(number, 4), True))).tensors for number in range(first, 8)]

    plain = drawn(0, crop_padding=0, flip=False, brightness=0, autoaugment=False)
    for batch, rows in zip(plain, order(0) + order(1), strict=True):
        torch.testing.assert_close(batch, {"images": plain_view(held[rows], network), "labels": rows // 9})
    state = torch.get_rng_state()
    torch.testing.assert_close(drawn(4), drawn(0)[4:], atol=0, rtol=0)
    assert torch.equal(torch.get_rng_state(), state), "the step's own stream is left alone"


def test_reading_ahead_from_the_disk_changes_no_file(tmp_path, monkeypatch):
    resident = compute(vision_config(tmp_path, ["ldc"]))
    monkeypatch.setattr(images, "RESIDENT_BYTES", 0)
    streamed = compute(vision_config(tmp_path, ["ldc"]) | {"output": str(tmp_path / "streamed")})
    assert checksums(streamed.store) == checksums(resident.store)


def test_the_imagenet_decoder_keeps_under_30_gb_for_its_backward_pass_even_in_fp32(tmp_path):
    study = {"recipe": "resnet18_imagenet", "dataset": "imagenet100", "methods": ["pdr"], "orders": {"o": "cold10"}}
    plan = plan_of({"output": str(tmp_path / "out"), "run": ["s"], "studies": {"s": study}})
    network = Network(**steps_of(plan, "train_encoder")[0].settings["network"])
    settings, kept = Decoder(**steps_of(plan, "train_decoder")[0].settings["decoder"]), {}

    def keep(tensor):
        kept[tensor.untyped_storage()._cdata] = tensor
        return tensor

    with torch.device("meta"), torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x):
        decoder, encoder = ConditionalDecoder(90, settings.decoder_width, network), build_encoder(network)
        pixels = decoder.layers(torch.empty(settings.decoder_batch_size, 2 * settings.decoder_width))
        encoder.eval().requires_grad_(False)(pixels)
    assert 10e9 < sum(x.untyped_storage().nbytes() for x in kept.values()) < 30e9
