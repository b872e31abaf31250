"""PCGR as the field writes it: padded batches, a pass with full logits for each loss term, and no key-value cache."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributions import kl_divergence
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from cl_core.config.text import Replay
from cl_core.text.decoding.generation import sample_tokens
from cl_core.text.language_model import LanguageModel
from cl_core.text.methods.pcgr import Pcgr
from cl_core.text.model.sequences import Encoded

TEMPERATURE = 2


def passes(method: Pcgr, tokens: Tensor, mask: Tensor, noise: Tensor) -> tuple[list[Tensor], Tensor]:
    """The logits of the QA, LM and reconstruction passes, and the KL."""
    model = method.lm.model

    def representations() -> Tensor:
        states = model.base_model(tokens, attention_mask=mask, use_cache=False).last_hidden_state
        keys = states
        if method.latent.is_scale_free:
            states = states.detach()
            keys = F.layer_norm(states, states.shape[2:])
        weights = F.gelu(keys @ method.attention).masked_fill(~mask, -torch.inf).softmax(dim=1)
        return method.standardised((weights[:, :, None] * states).sum(dim=1), observe=torch.is_grad_enabled())

    posterior = method.recognition(representations())
    with torch.no_grad():
        proxy = representations().mean(dim=0, keepdim=True)
    shift = method.shift(posterior.mean + posterior.stddev * noise)
    embedded = model.get_input_embeddings()(tokens)
    inputs = (embedded, embedded, embedded + shift[:, None])
    logits = [model(inputs_embeds=x, attention_mask=mask, use_cache=False).logits for x in inputs]
    return logits, kl_divergence(posterior, method.prior_network(proxy)).mean()


def loss(method: Pcgr, teacher: Pcgr | None, items: Sequence[Encoded], noise: Tensor, beta: float) -> Tensor:
    """Of one task's examples. With a teacher, the token losses are distillation."""
    device, settings = noise.device, method.latent
    tokens = pad_sequence([torch.tensor(item.tokens) for item in items], batch_first=True).to(device)
    positions = torch.arange(tokens.shape[1], device=device)
    mask = positions < torch.tensor([[len(item.tokens)] for item in items], device=device)
    logits, kl = passes(method, tokens, mask, noise)
    if teacher:
        with torch.no_grad():
            taught, _ = passes(teacher, tokens, mask, noise)
    kl = settings.kl_free_leak * kl + (1 - settings.kl_free_leak) * kl.clamp(min=settings.kl_free_nats)
    if settings.kl_per_token:
        kl = kl * len(items) / sum(len(item.tokens) - item.prompt_end for item in items)
    total = beta * settings.kl_weight * kl
    starts = torch.tensor([[item.answer_start, 1, item.prompt_end] for item in items], device=device)
    for term, weight in enumerate((settings.answer_weight, settings.lm_weight, 1)):
        if teacher:
            own, target = (logits[term] / TEMPERATURE).log_softmax(dim=2), (taught[term] / TEMPERATURE).softmax(dim=2)
            losses = TEMPERATURE**2 * F.kl_div(own, target, reduction="none").sum(dim=2)[:, :-1]
        else:
            losses = F.cross_entropy(logits[term][:, :-1].flatten(0, 1), tokens[:, 1:].flatten(), reduction="none")
        counted = (mask & (positions >= starts[:, term, None]))[:, 1:]
        total = total + weight * losses.view_as(counted)[counted].mean()
    return total


def update(method: Pcgr, teacher: Pcgr | None, items: Sequence[Encoded], optimiser: torch.optim.Optimizer) -> float:
    optimiser.zero_grad()
    value = loss(method, teacher, items, torch.randn(len(items), method.latent.latent_size, device=method.lm.device), 1)
    value.backward()
    torch.nn.utils.clip_grad_norm_(method.parameters(), 5)
    optimiser.step()
    return value.item()


@torch.no_grad()
def generate(lm: LanguageModel, prompts: Sequence[Sequence[int]], count: int, sampling: Replay | None) -> list[str]:
    """The whole batch is read again for every token, until all its sequences have ended."""
    end, width = lm.template.end, max(map(len, prompts))
    tokens = torch.tensor([[end] * (width - len(prompt)) + list(prompt) for prompt in prompts], device=lm.device)
    mask = torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts], device=lm.device)
    ended = torch.zeros(len(prompts), dtype=torch.bool, device=lm.device)
    for _ in range(count):
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)
        logits = lm.model(tokens, attention_mask=mask, position_ids=positions, use_cache=False).logits[:, -1]
        chosen = (sample_tokens(logits, sampling) if sampling else logits.argmax(dim=1)).masked_fill(ended, end)
        tokens, mask, ended = torch.cat([tokens, chosen[:, None]], dim=1), F.pad(mask, (0, 1), value=1), chosen == end
        if ended.all():
            break
    return [lm.template.tokenizer.decode([x for x in row if x != end]) for row in tokens[:, width:].tolist()]
