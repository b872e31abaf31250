"""The settings of text studies. The defaults are the PCGR paper's, and the recipe `gpt2` follows its release."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from cl_core.config.base import PeftLayers, Precision, Resources, Settings, Share
from cl_core.config.buffer import BufferSettings
from cl_core.config.schema import NameOrPath

SCRATCH = "scratch"
INTENT_QUESTION = "{intent_question}"
CUTS = {"max_input_words", "cut_input", "max_answer_words"}


class TextSample(Settings):
    """How much of each task is used."""

    group = "sample"

    train_examples: PositiveInt | None = None
    """Training examples per task, drawn with a fixed seed. Null takes all, or the paper's 3,000 of a shipped task."""
    eval_examples: PositiveInt | None = None
    """Scored examples per task. Null takes all, or the paper's 256 of a shipped task."""


class Backbone(Settings):
    """The language model, and the sequence it reads: prompt, input, question, answer, end token."""

    group = "backbone"

    backbone: Annotated[NameOrPath, Field(min_length=1)] = "openai-community/gpt2"
    """A Hugging Face language model, by id or folder, or `scratch` for a new GPT-2 with the built-in tokenizer."""
    backbone_revision: str = "main"
    """The branch, tag or commit to fetch. It is fetched once, and the commit is recorded."""
    layers: PositiveInt = 2
    """Blocks of a `scratch` backbone."""
    width: PositiveInt = 128
    """Hidden size of a `scratch` backbone."""
    heads: PositiveInt = 4
    """Attention heads of a `scratch` backbone."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """Embedding and residual dropout of a `scratch` backbone. A pretrained one keeps its own."""
    prompt: str = 'In the "{task}" task:'
    """Starts every sequence. `{task}` stands for the task's name. `{intent_question}` stands for the question that
    PCGR's release asks in the shipped intent tasks, and for nothing in other tasks."""
    task_prompts: dict[str, str] = {}
    """For some tasks, a prompt of their own. It enters the keys only from that task on."""
    chat: bool = False
    """Lay each example out with the tokenizer's chat template. The prompt and the input are the user's turn, and the
    template takes the place of `question`."""
    system_prompt: str | None = None
    """The system turn of a chat. Null leaves it to the template."""
    frozen_base: Literal["stored", "shared", "shared_bf16"] = "stored"
    """For methods that train only adapters. `shared` leaves the pretrained weights out of every checkpoint, as
    `peft_rank` always does. `shared_bf16` also holds their matrices in bf16, which halves the memory."""
    question: Annotated[str, Field(min_length=1)] = "\nAnswer:"
    """Separates the input from the answer."""
    max_input_words: PositiveInt = 192
    """Longer inputs are cut, and counted."""
    cut_input: Literal["end", "start", "middle"] = "end"
    """The part of an over-long input that is removed."""
    max_answer_words: PositiveInt = 128
    """Longer training answers are cut, and counted. References are scored whole."""
    max_tokens: Annotated[int, Field(ge=32)] = 1024
    """The longest sequence. The input gives way to the answer."""

    def prompt_of(self, task: str) -> str:
        return self.task_prompts.get(task, self.prompt).replace("{task}", task)

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @model_validator(mode="after")
    def _heads_fit(self) -> "Backbone":
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads}).")
        if self.backbone == SCRATCH and (self.chat or self.frozen_base != "stored"):
            raise ValueError("`chat` and `frozen_base` need a pretrained `backbone`. Name one.")
        if self.system_prompt is not None and not self.chat:
            raise ValueError("`system_prompt` does nothing without `chat: true`. Add that, or remove it.")
        return self


class TextTraining(Settings):
    """AdamW with betas 0.9 and 0.98, a linear warm-up and a linear decay. Each task starts a new optimiser."""

    group = "training"

    epochs: PositiveInt = 10
    """Passes over each task."""
    batch_size: PositiveInt = 8
    """Examples per optimiser step."""
    micro_batch_size: PositiveInt | None = None
    """Examples per forward pass. Gradients accumulate up to `batch_size`. Lower it to save memory."""
    lr: PositiveFloat = 5e-5
    """Peak learning rate."""
    warmup: Share = 0.1
    """The share of steps over which the learning rate rises."""
    lr_decay: Literal["linear", "none"] = "linear"
    """After the warm-up."""
    weight_decay: NonNegativeFloat = 0.0
    """Decay of weight matrices."""
    adam_epsilon: PositiveFloat = 1e-8
    """Added to the root of the second moment. A larger one damps the updates of rare tokens."""
    max_grad_norm: PositiveFloat | None = 5.0
    """Gradients are clipped to this norm. Null turns clipping off."""
    precision: Precision = "fp32"
    """`bf16` runs the backbone's training passes under autocast, where the device has that arithmetic."""


class Peft(Settings):
    """LoRA in place of full fine-tuning, on a pretrained backbone. One set of adapters learns all tasks."""

    group = "peft"

    peft_rank: PositiveInt | None = None
    """The rank of the adapters. Null trains all weights."""
    peft_layers: PeftLayers = "all"
    """`all` linear layers of the blocks, only their `query_value` projections, or a list of names such as `c_fc`."""
    peft_scale: PositiveFloat = 2.0
    """Multiplies an adapter's output. It is peft's `lora_alpha` over the rank."""
    peft_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Dropout on an adapter's input."""

    def without_effect(self) -> set[str]:
        return set() if self.peft_rank else {"peft_layers", "peft_scale", "peft_dropout"}


class Replay(Settings):
    """How pseudo-samples of old tasks are generated."""

    group = "replay"

    replay_ratio: NonNegativeFloat = 0.2
    """Pseudo-samples in all, as a share of the new task's examples. They are split evenly over the old tasks."""
    top_k: PositiveInt = 100
    """Sample among this many tokens."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.9
    """Then keep the likeliest tokens up to this probability."""
    temperature: PositiveFloat = 0.95
    """Sampling temperature."""
    replay_refills: NonNegativeInt = 10
    """Further rounds of sampling that replace rejected samples."""
    drop_duplicates: bool = True
    """Reject a sample whose input was already generated."""
    min_input_words: PositiveInt = 1
    """Reject a sample with a shorter input."""
    keep_unended: bool = False
    """Under PCGR and its ablations, keep a sample that reaches its length limit without an end token."""
    drop_slotless: bool = False
    """Reject a sample whose answer says that it has no slot."""
    replay_candidates: PositiveInt = 1
    """Generate this many candidates per pseudo-sample, and keep those that best cover the task's answers."""


class Rehearsal(Settings):
    """How replayed examples enter training, from the second task on."""

    group = "rehearsal"

    replay_schedule: Literal["alternate", "mixed"] = "alternate"
    """`alternate` follows each real batch with a step on a replayed one. `mixed` shuffles the two sets together."""
    replay_noise: Share = 0.0
    """Each time an example is replayed, swap this share of its input tokens for others of its task."""


class Distillation(Settings):
    """Distillation from the previous model, from the second task on (PCGR, equation 11)."""

    group = "distillation"

    distill_weight: Share = 1.0
    """Gamma: the share of a token's loss that is distillation. The rest is cross-entropy."""
    distill_temperature: PositiveFloat = 2.0
    """Tau."""
    distill_divergence: Literal["kl", "js"] = "kl"
    """Kullback-Leibler or Jensen-Shannon."""
    distill_on: Literal["replayed", "all"] = "replayed"
    """`replayed` turns the token losses of pseudo-samples into distillation. `all` adds a distillation term for
    every example, as equation 12 prints it."""
    replay_redraw: Share = 0.0
    """Each time an example is replayed, this share of its input tokens is drawn anew from what the previous model
    expects at their places."""


class Latent(Settings):
    """The conditional VAE. Its loss is reconstruction + beta x kl_weight x KL + answer_weight x QA + lm_weight x LM."""

    group = "latent"

    latent_size: PositiveInt = 128
    """Dimensions of z."""
    latent_scale: PositiveFloat | Literal["auto"] = 1.0
    """A projection of z is added to every input embedding. Under `auto` it starts at zero and learns in units of the
    backbone's embeddings, and the states that z is read from are normalised. A number gives the authors' form, and
    multiplies the projection."""
    latent_lr: PositiveFloat = 2e-3
    """Under `latent_scale: auto`, the peak learning rate of the VAE's own layers. It holds for one with 128 inputs,
    and is inversely proportional to their number."""
    kl_free_nats: NonNegativeFloat = 0.0
    """The KL per example up to which a batch is not penalised. Above 0 it keeps the latent from collapsing."""
    kl_free_leak: Share = 0.0
    """The share of the KL's weight that holds within the free nats too. At 0 the prior learns nothing there."""
    kl_weight: NonNegativeFloat = 0.5
    """Lambda."""
    kl_cycles: NonNegativeInt = 4
    """Cycles per task, in each of which beta rises from 0 to 1 over 90% of the steps. With 0, beta is always 1."""
    kl_per_token: bool = False
    """Divide the KL by the number of reconstructed tokens. That is the balance of equation 3, which sums over
    tokens. Without it the KL weighs far more, and the latent can collapse."""
    bag_of_words_weight: NonNegativeFloat = 0.0
    """Weight of a loss that predicts an example's tokens from z alone, in any order. No paper here has it."""
    answer_weight: NonNegativeFloat = 0.5
    """Weight of the mean loss over the answer's tokens."""
    lm_weight: NonNegativeFloat = 0.25
    """Weight of the mean loss over all tokens."""

    @property
    def is_scale_free(self) -> bool:
        return self.latent_scale == "auto"

    def without_effect(self) -> set[str]:
        return set() if self.is_scale_free else {"latent_lr"}


class Shift(Settings):
    """Prototype shift estimation (PCGR, section 3.5)."""

    group = "shift"

    shift_from: Literal["new_task", "pseudo_samples"] = "new_task"
    """`pseudo_samples` moves a prototype as its own task's pseudo-samples moved, and needs no kernel."""
    shift_mean: bool = True
    """Estimate the drift of old means (equation 4)."""
    shift_scale: bool = True
    """Estimate the change of old standard deviations (equation 8)."""
    shift_mean_width: PositiveFloat = 4.0
    """s, the kernel width for the means."""
    shift_scale_width: PositiveFloat = 4.0
    """c, the kernel width for the standard deviations."""
    shift_scale_floor: NonNegativeFloat = 0.0
    """Added to each value of that kernel. On GPT-2's 768 dimensions, 1e-8 makes the weights nearly uniform."""


class Frozen(Settings):
    """Methods that freeze the backbone. One from scratch means nothing yet, so its body trains on the first task."""

    group = "frozen"

    scratch_lr: PositiveFloat = 2e-3
    """The peak learning rate of that first task."""
    scratch_output_scale: PositiveFloat = 2.0
    """The length of each row of its output layer, which stays a random code."""


class Embedding(Settings):
    """For a method that labels texts by their embeddings. Of the backbone's settings it reads only the cuts."""

    group = "embedding"

    sentence_encoder: Annotated[NameOrPath, Field(min_length=1)] = "sentence-transformers/all-MiniLM-L6-v2"
    """A Hugging Face encoder, by id or folder. A model of sentence-transformers gives that library's embeddings, and
    any other the mean of its tokens' last states."""
    sentence_encoder_revision: str = "main"
    """The branch, tag or commit to fetch."""
    sentence_tokens: Annotated[int, Field(ge=32)] = 256
    """The longest sequence. A model of sentence-transformers has its own, unless you set this."""
    sentence_prompt: str | None = None
    """Put before each text, such as `"query: "` for E5. Null takes the model's default prompt, if it has one."""

    def as_backbone(self, usual: Backbone) -> Backbone:
        own = {"backbone": self.sentence_encoder, "backbone_revision": self.sentence_encoder_revision}
        return Backbone(**own, **usual.model_dump(include=CUTS), max_tokens=self.sentence_tokens, prompt="")


ALWAYS_READ: tuple[type[Settings], ...] = (TextSample, Backbone, TextTraining, Resources)
OPTIONAL: tuple[type[Settings], ...] = (
    Replay,
    Rehearsal,
    Distillation,
    Latent,
    Shift,
    Frozen,
    Peft,
    BufferSettings,
    Embedding,
)
