"""A frozen sentence encoder, in the place of a method's language model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from cl_core.config.text import Backbone
from cl_core.errors import UserError
from cl_core.text.model.sentence_folders import SentenceModel
from cl_core.text.model.sentences import LibraryTemplate, Sentence, library_template
from cl_core.text.model.sequences import Encoded, SentenceTemplate
from cl_core.text.model.tokenizer import PretrainedTokenizer
from cl_core.text.text_model import TextModel

BATCH_SIZE = 64
AS_SAVED = SentenceModel()
WEIGHTS = {"dtype": torch.float32, "use_safetensors": True}
ONLY_FILES = {"local_files_only": True, "trust_remote_code": False}
CHOOSE = "Set `sentence_encoder` to one such as sentence-transformers/all-MiniLM-L6-v2."


class EmbeddingModel(TextModel):
    """It can neither generate nor train. sentence-transformers runs it, unless it is a bare encoder of transformers."""

    def __init__(self, settings: Backbone, folder: Path, reading: SentenceModel | None = AS_SAVED) -> None:
        super().__init__(folder)
        self.unused_prefix = (reading or AS_SAVED).unused_prefix(folder)
        if reading:
            reading.check(folder)
        if template := library_template(settings, folder, reading):
            self.model, self.template = _load_modules(folder, template), template
            self.width = self.model.get_embedding_dimension()
        else:
            self.model = _load(folder, transformers.AutoModel)
            # RoBERTa and MPNet count their positions from 2.
            limit = min(settings.max_tokens, self.model.config.max_position_embeddings - 2)
            self.template = SentenceTemplate(PretrainedTokenizer(folder, of_encoder=True), settings, limit)
            self.width = self.model.config.hidden_size
        self.freeze_for_good()

    @torch.no_grad()
    def embeddings(self, items: Sequence[Encoded]) -> Tensor:
        """At unit length."""
        if not isinstance(self.template, LibraryTemplate) or not items:
            return self._mean_states(items)
        texts = [cast(Sentence, item).text for item in items]
        options = {"batch_size": BATCH_SIZE, "show_progress_bar": False, "convert_to_tensor": True}
        return F.normalize(self.model.encode(texts, prompt=self.template.own_prompt, **options))

    def save(self, folder: Path) -> dict[str, str]:
        """As its library loads it. Returns the prompt that its `encode` needs, if it has that."""
        if isinstance(self.template, LibraryTemplate):
            self.model.save(str(folder), create_model_card=False)
            return {"prompt": self.template.own_prompt}
        self.model.save_pretrained(folder)
        self.template.tokenizer.save(folder)
        return {}

    def _mean_states(self, items: Sequence[Encoded]) -> Tensor:
        found = torch.empty(len(items), self.width, device=self.device)
        for chosen in torch.tensor([len(x.tokens) for x in items]).argsort(stable=True).split(BATCH_SIZE):
            rows = [torch.tensor(items[at].tokens) for at in chosen.tolist()]
            tokens = pad_sequence(rows, batch_first=True, padding_value=-1).to(self.device)
            states = self.model.eval()(input_ids=tokens.clamp(min=0), attention_mask=tokens >= 0).last_hidden_state
            found[chosen] = F.normalize((states * (tokens >= 0)[..., None]).sum(dim=1))
        return found


@contextmanager
def _loading(folder: Path) -> Iterator[None]:
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # transformers, safetensors and each architecture raise their own.
        raise UserError(f"{folder} does not load as a sentence encoder ({error!s:.200}). {CHOOSE}") from None


def _load_modules(folder: Path, template: LibraryTemplate) -> nn.Module:
    from sentence_transformers import SentenceTransformer

    with _loading(folder):
        model = SentenceTransformer(str(folder), device="cpu", model_kwargs=dict(WEIGHTS), **ONLY_FILES)
        model.max_seq_length, kind = template.max_tokens, type(model.transformers_model)
    # The library does not tell of weights that it leaves random.
    _load(folder, kind)
    return model


def _load(folder: Path, kind: Any) -> nn.Module:
    with _loading(folder):
        model, found = kind.from_pretrained(folder, output_loading_info=True, **WEIGHTS, **ONLY_FILES)
    if missing := sorted(name for name in found["missing_keys"] if not name.startswith("pooler.")):
        raise UserError(f"{folder} lacks {len(missing)} weights, such as {missing[0]}, which would be random. {CHOOSE}")
    return model
