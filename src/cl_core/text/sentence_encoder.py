"""A frozen sentence encoder, in the place of a method's language model."""

from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from cl_core.config.text import Backbone
from cl_core.data.models import downloaded_revision
from cl_core.errors import UserError
from cl_core.text.language_model import LanguageModel
from cl_core.text.model.sequences import Encoded, SentenceTemplate
from cl_core.text.model.tokenizer import PretrainedTokenizer

BATCH_SIZE = 64
CHOOSE = "Set `sentence_encoder` to one such as sentence-transformers/all-MiniLM-L6-v2."


class SentenceEncoder(LanguageModel):
    """It can neither generate nor train."""

    def __init__(self, settings: Backbone, folder: Path) -> None:
        nn.Module.__init__(self)
        self.model, self.revision = _load(folder), downloaded_revision(folder)
        # RoBERTa and MPNet count their positions from 2.
        limit = min(settings.max_tokens, self.model.config.max_position_embeddings - 2)
        self.template = SentenceTemplate(PretrainedTokenizer(folder, of_encoder=True), settings, limit)
        self.width = self.model.config.hidden_size
        self.freeze_for_good()

    @torch.no_grad()
    def embeddings(self, items: Sequence[Encoded]) -> Tensor:
        """The mean of each one's last states, at unit length."""
        found = torch.empty(len(items), self.width, device=self.device)
        for chosen in torch.tensor([len(x.tokens) for x in items]).argsort(stable=True).split(BATCH_SIZE):
            rows = [torch.tensor(items[at].tokens) for at in chosen.tolist()]
            tokens = pad_sequence(rows, batch_first=True, padding_value=-1).to(self.device)
            states = self.model.eval()(input_ids=tokens.clamp(min=0), attention_mask=tokens >= 0).last_hidden_state
            found[chosen] = F.normalize((states * (tokens >= 0)[..., None]).sum(dim=1))
        return found


def _load(folder: Path) -> nn.Module:
    transformers.logging.disable_progress_bar()
    try:
        model, found = transformers.AutoModel.from_pretrained(
            folder, dtype=torch.float32, local_files_only=True, use_safetensors=True, output_loading_info=True
        )
    except Exception as error:  # transformers, safetensors and each architecture raise their own.
        raise UserError(f"{folder} does not load as a sentence encoder ({error!s:.200}). {CHOOSE}") from None
    if missing := sorted(name for name in found["missing_keys"] if not name.startswith("pooler.")):
        raise UserError(f"{folder} lacks {len(missing)} weights, such as {missing[0]}, which would be random. {CHOOSE}")
    return model
