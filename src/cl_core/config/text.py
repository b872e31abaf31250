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
    """How much of each task's data is used."""

    group = "sample"

    train_examples: PositiveInt | None = None
    """The number of training examples per task, drawn with a fixed seed. Null means all of them, except that a shipped
    task may have a size of its own, such as the PCGR paper's 3,000."""
    eval_examples: PositiveInt | None = None
    """The number of scored examples per task. Null means all of them, except that a shipped task may have a size of its
    own, such as the PCGR paper's 256."""


class Backbone(Settings):
    """The language model, and how an example is laid out for it. A sequence consists of the prompt, the input, the
    `question`, the answer and the end token."""

    group = "backbone"

    backbone: Annotated[NameOrPath, Field(min_length=1)] = "openai-community/gpt2"
    """A Hugging Face language model, by id or folder. `scratch` is a randomly initialised GPT-2 with cl-core's built-in
    tokenizer. See [Backbones](backbones.md)."""
    backbone_revision: str = "main"
    """The branch, tag or commit to fetch. It is fetched once, and the commit is recorded."""
    layers: PositiveInt = 2
    """The number of transformer blocks in a `scratch` backbone."""
    width: PositiveInt = 128
    """The hidden size of a `scratch` backbone."""
    heads: PositiveInt = 4
    """The number of attention heads in a `scratch` backbone."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The embedding and residual dropout of a `scratch` backbone. A pretrained backbone keeps its own dropout."""
    prompt: str = 'In the "{task}" task:'
    """The text at the start of every sequence. `{task}` is replaced by the task's name. In the shipped intent tasks,
    `{intent_question}` is replaced by the question that PCGR's released code asks. In other tasks it is removed."""
    task_prompts: dict[str, str] = {}
    """A mapping from tasks to prompts that replace `prompt` for them. Changing a task's prompt does not recompute the
    steps before that task."""
    chat: bool = False
    """Format each example with the tokenizer's chat template. The prompt and the input form the user's message, and
    `question` is not used."""
    system_prompt: str | None = None
    """With `chat`, the system message. Null leaves it to the template."""
    frozen_base: Literal["stored", "shared", "shared_bf16"] = "stored"
    """How a method that trains only adapters handles the frozen pretrained weights. `stored` writes them into its
    checkpoints. `shared` leaves them out, as is always done under `peft_rank`. `shared_bf16` also holds the weight
    matrices in bf16, which halves their memory."""
    question: Annotated[str, Field(min_length=1)] = "\nAnswer:"
    """The text between the input and the answer."""
    max_input_words: PositiveInt = 192
    """Inputs with more words than this are truncated. cl-core reports how many were."""
    cut_input: Literal["end", "start", "middle"] = "end"
    """The part of a long input that is removed: its `end`, `start` or `middle`."""
    max_answer_words: PositiveInt = 128
    """Training answers with more words than this are truncated, and cl-core reports how many were. Reference answers
    are never truncated for scoring."""
    max_tokens: Annotated[int, Field(ge=32)] = 1024
    """The largest number of tokens in a sequence. If a sequence is too long, its input is shortened to make room for
    the answer."""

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
    """How a language model is trained. The optimiser is AdamW with betas of 0.9 and 0.98. Each task starts with a new
    optimiser and a new learning-rate schedule."""

    group = "training"

    epochs: PositiveInt = 10
    """The number of passes over each task's training data."""
    batch_size: PositiveInt = 8
    """The number of examples in each update."""
    micro_batch_size: PositiveInt | None = None
    """The number of examples in each forward pass. Gradients are accumulated until `batch_size` is reached, so a lower
    value saves memory. Null means the whole batch."""
    lr: PositiveFloat = 5e-5
    """The peak learning rate."""
    warmup: Share = 0.1
    """The fraction of a task's updates during which the learning rate rises linearly to its peak."""
    lr_decay: Literal["linear", "none"] = "linear"
    """After the warm-up, `linear` lowers the learning rate toward zero, and `none` keeps it constant."""
    weight_decay: NonNegativeFloat = 0.0
    """AdamW's weight decay. It applies to weight matrices, but not to biases or normalisation layers."""
    adam_epsilon: PositiveFloat = 1e-8
    """Adam's epsilon, which is added to the denominator of each update. A larger value damps the updates to the
    embeddings of rare tokens."""
    max_grad_norm: PositiveFloat | None = 5.0
    """Gradients are clipped to this norm. Null turns clipping off."""
    precision: Precision = "fp32"
    """`fp32`, or `bf16` for mixed-precision training on a device that supports it."""


class Peft(Settings):
    """Trains LoRA adapters on a frozen pretrained backbone, in place of full fine-tuning. All tasks share one set of
    adapters. See [LoRA](backbones.md#lora)."""

    group = "peft"

    peft_rank: PositiveInt | None = None
    """The rank of the adapters. Null means that there are no adapters, and all weights are trained."""
    peft_layers: PeftLayers = "all"
    """The layers that get an adapter. `all` means every linear layer in the transformer blocks, and `query_value` means
    the query and value projections. You can also list layer names, such as `c_fc`."""
    peft_scale: PositiveFloat = 2.0
    """The factor on an adapter's output. It equals peft's `lora_alpha` divided by the rank."""
    peft_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The dropout rate on an adapter's input."""

    def without_effect(self) -> set[str]:
        return set() if self.peft_rank else {"peft_layers", "peft_scale", "peft_dropout"}


class Replay(Settings):
    """How pseudo-samples of old tasks are generated."""

    group = "replay"

    replay_ratio: NonNegativeFloat = 0.2
    """The total number of pseudo-samples, as a fraction of the new task's training examples. They are divided evenly
    among the old tasks."""
    top_k: PositiveInt = 100
    """Top-k sampling: each token is drawn from this many of the likeliest tokens."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.9
    """Nucleus sampling: of those tokens, only the likeliest are kept, up to this total probability."""
    temperature: PositiveFloat = 0.95
    """The sampling temperature, which divides the logits."""
    replay_refills: NonNegativeInt = 10
    """The largest number of further rounds of sampling that replace rejected pseudo-samples."""
    drop_duplicates: bool = True
    """Reject a pseudo-sample whose input has already been generated."""
    min_input_words: PositiveInt = 1
    """Reject a pseudo-sample whose input has fewer words than this."""
    keep_unended: bool = False
    """For PCGR and the methods derived from it, keep a pseudo-sample that reaches its length limit without an end
    token."""
    drop_slotless: bool = False
    """For slot-filling tasks, reject a pseudo-sample whose answer says that the input has no slots."""
    replay_candidates: PositiveInt = 1
    """Generate this many candidates for each pseudo-sample, and keep the ones that cover the task's different answers
    best."""


class Rehearsal(Settings):
    """How replayed examples enter training, from the second task on."""

    group = "rehearsal"

    replay_schedule: Literal["alternate", "mixed"] = "alternate"
    """`alternate` follows each update on the new task with a separate update on replayed examples. `mixed` shuffles the
    new and the replayed examples together."""
    replay_noise: Share = 0.0
    """Each time an example is replayed, this fraction of its input tokens is replaced by other tokens from replayed
    examples of the same task."""


class Distillation(Settings):
    """Distillation from the teacher, from the second task on (equation 11 of the PCGR paper)."""

    group = "distillation"

    distill_weight: Share = 1.0
    """The weight of distillation in a token's loss, which the paper calls gamma. The cross-entropy gets the remaining
    weight."""
    distill_temperature: PositiveFloat = 2.0
    """The temperature that softens the teacher's and the model's distributions, which the paper calls tau."""
    distill_divergence: Literal["kl", "js"] = "kl"
    """The divergence between the two distributions: `kl` for Kullback-Leibler, or `js` for Jensen-Shannon."""
    distill_on: Literal["replayed", "all"] = "replayed"
    """The examples that are distilled on. `replayed` uses distillation in the token losses of pseudo-samples. `all`
    adds a distillation term for every example, as in the paper's equation 12."""
    replay_redraw: Share = 0.0
    """Each time an example is replayed, this fraction of its input tokens is sampled again from the teacher's
    prediction at those positions."""


class Latent(Settings):
    """The conditional variational autoencoder (VAE) with which [PCGR](../explanation/pcgr.md), PCLL and DCL generate
    pseudo-samples. Its latent vector is called z. The loss is `reconstruction + beta * kl_weight * KL + answer_weight *
    QA + lm_weight * LM`. KL is the divergence of z's posterior from its prior, QA is the loss on the answer, and LM is
    the loss on all tokens."""

    group = "latent"

    latent_size: PositiveInt = 128
    """The number of dimensions of z."""
    latent_scale: PositiveFloat | Literal["auto"] = 1.0
    """The size of the projection of z that is added to every input embedding. A number multiplies the projection, and 1
    is what PCGR's authors use. With `auto`, the projection starts at zero and is learned relative to the size of the
    backbone's embeddings, and the hidden states from which z is computed are normalised."""
    latent_lr: PositiveFloat = 2e-3
    """With `latent_scale: auto`, the peak learning rate of the VAE's own layers. This value applies to a layer with 128
    inputs. A layer with twice as many inputs gets half the rate."""
    kl_free_nats: NonNegativeFloat = 0.0
    """Free bits: a batch is not penalised for its mean KL per example up to this many nats. A value above 0 guards
    against posterior collapse, in which z carries no information."""
    kl_free_leak: Share = 0.0
    """The fraction of the KL's weight that still applies below `kl_free_nats`. At 0, the prior gets no gradient while
    the KL is below that limit."""
    kl_weight: NonNegativeFloat = 0.5
    """The weight of the KL term, which the PCGR paper calls lambda."""
    kl_cycles: NonNegativeInt = 4
    """The number of KL annealing cycles in each task. In each cycle, beta rises from 0 to 1 over the first 90% of the
    updates. With 0 cycles, beta is always 1."""
    kl_per_token: bool = False
    """Divide the KL by the number of reconstructed tokens. This balances the two terms as in the PCGR paper's equation
    3, which sums the reconstruction loss over tokens. Otherwise the KL weighs far more, which can cause posterior
    collapse."""
    bag_of_words_weight: NonNegativeFloat = 0.0
    """The weight of a further loss that predicts an example's tokens from z alone, ignoring their order. None of the
    methods' papers uses it."""
    answer_weight: NonNegativeFloat = 0.5
    """The weight of QA, the mean loss over the answer's tokens."""
    lm_weight: NonNegativeFloat = 0.25
    """The weight of LM, the mean loss over all tokens."""

    @property
    def is_scale_free(self) -> bool:
        return self.latent_scale == "auto"

    def without_effect(self) -> set[str]:
        return set() if self.is_scale_free else {"latent_lr"}


class Shift(Settings):
    """How PCGR corrects the old tasks' prototypes for drift. Its paper calls this prototype shift estimation (section
    3.5)."""

    group = "shift"

    shift_from: Literal["new_task", "pseudo_samples"] = "new_task"
    """The examples on which drift is measured. `new_task` uses the new task's examples, weighted by a kernel that
    favours those near the prototype. `pseudo_samples` uses the pseudo-samples of the prototype's own task, and needs no
    kernel."""
    shift_mean: bool = True
    """Correct the means of old prototypes (equation 4)."""
    shift_scale: bool = True
    """Correct the standard deviations of old prototypes (equation 8)."""
    shift_mean_width: PositiveFloat = 4.0
    """The width of the kernel for the means, which the paper calls s."""
    shift_scale_width: PositiveFloat = 4.0
    """The width of the kernel for the standard deviations, which the paper calls c."""
    shift_scale_floor: NonNegativeFloat = 0.0
    """A constant that is added to every value of the kernel for the standard deviations. With GPT-2's 768 dimensions
    the kernel's values are so small that 1e-8 makes the weights nearly uniform."""


class Frozen(Settings):
    """Settings for methods that freeze the backbone, when the backbone is `scratch`. Random weights are not worth
    freezing, so such a backbone is trained on the first task, except for its output layer."""

    group = "frozen"

    scratch_lr: PositiveFloat = 2e-3
    """The peak learning rate on that first task."""
    scratch_output_scale: PositiveFloat = 2.0
    """The approximate norm of each row of the output layer, which is drawn at random and never trained."""


class Embedding(Settings):
    """The sentence encoder of a method that classifies texts by their embeddings. Of the backbone's settings, such a
    method reads only `max_input_words`, `cut_input` and `max_answer_words`."""

    group = "embedding"

    sentence_encoder: Annotated[NameOrPath, Field(min_length=1)] = "sentence-transformers/all-MiniLM-L6-v2"
    """A Hugging Face encoder, by id or folder. A sentence-transformers model gives the same embeddings as in that
    library. Any other model gives the mean of its last hidden states."""
    sentence_encoder_revision: str = "main"
    """The branch, tag or commit to fetch."""
    sentence_tokens: Annotated[int, Field(ge=32)] = 256
    """The largest number of tokens in a sequence. Unless you set it, a sentence-transformers model uses its own
    limit."""
    sentence_prompt: str | None = None
    """Text to put before each input, such as `"query: "` for E5 models. Null means the model's default prompt, if it
    has one."""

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
