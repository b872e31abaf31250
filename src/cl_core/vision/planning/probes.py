"""Plans the probes of a vision run."""

from dataclasses import replace

from cl_core.config.vision import ImageSample, Network
from cl_core.data.findings import Findings
from cl_core.data.overlap import Item, Used
from cl_core.plan.grid import blamed_on_key
from cl_core.plan.model import Run
from cl_core.store.steps import AnyStep, Ref
from cl_core.vision.data.overlap import WORDING
from cl_core.vision.kinds import PrepareImages, ProbeImages, ProbeParents
from cl_core.vision.planning.encoder_chain import Encoder, EncoderChain
from cl_core.vision.planning.images import ImageSet

ADDED_BY_METHODS = ("head", "head_scale", "head_outputs", "head_start", "peft_rank", "peft_layers", "peft_scale")
"""They do not change the features before any task."""


def add_probes(chain: EncoderChain, run: Run, tasks_learned: int, encoder: Encoder | None) -> None:
    network = chain.network.model_copy(update={name: getattr(Network(), name) for name in ADDED_BY_METHODS})
    steps: dict[str, AnyStep] = {}
    for probe in chain.probes:
        images, scored = _prepared(chain, probe)
        steps[probe.name] = ProbeImages(
            label=probe.name,
            parents=ProbeParents(
                encoder=encoder, weights=None if encoder else chain.weights, images=images, scored=scored
            ),
            context=replace(chain.context, images_per_class=probe.images_per_class(images)),
            seed=0 if encoder or network.pretrained else chain.seed,
            probe=probe.name,
            classes=probe.classes,
            network=None if encoder else network,
            in_use=chain.in_use if encoder else None,
        )
    chain.probe(run, tasks_learned, encoder, steps)


def _prepared(chain: EncoderChain, probe: ImageSet) -> tuple[Ref[PrepareImages], Ref[PrepareImages]]:
    network, sample, split = chain.network, chain.method[ImageSample], chain.study.split
    size, fit = network.stored_side, probe.fit(chain.publishers_fit())
    return (
        probe.step("train", split, size, sample.train_per_class, fit, network.channels == 1),
        probe.step(split, split, size, sample.eval_per_class, fit, network.channels == 1),
    )


def overlap_of(chain: EncoderChain, probe: ImageSet) -> Findings:
    """Exact copies are found among the user's images."""
    learned, findings = chain.image_set, Findings(probe.name, probe.findings.allowed)
    if probe.name == learned.name:
        findings.caution(
            "the tasks are drawn from this data set too, so as a probe it reflects their learning as well as forgetting"
        )
    elif probe.origin.scans and learned.origin.scans:
        trained = [Item(x.digest, None, x.name) for x in learned.chosen[chain.train_images]]
        scored = [Item(x.digest, None, x.name) for x in probe.chosen[_prepared(chain, probe)[1]]]
        wording = replace(
            WORDING, copies="{scored} are also {used} images{of}", copies_cure="One pair is {pair}. Remove them."
        )
        with blamed_on_key(probe.path):
            Used("train", {learned.name: trained}, wording).check(scored, "probe images", findings)
    return findings
