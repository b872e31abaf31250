"""Corpus BLEU that can see a right answer in any script and of any length. The references choose its settings."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

References = Sequence[Sequence[str]]
SPLIT_BY_CHARACTER = ("HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
LEAST_SHARE = 0.1


def bleu(predictions: Sequence[str], references: References) -> float:
    """Lower-cased, with sacrebleu's default smoothing."""
    return min(100.0, _scorer(references).corpus_score(predictions, None).score)


def signature(references: References) -> str:
    scorer = _scorer(references)
    return f"{scorer.get_signature()}|order:{scorer.max_ngram_order}"


def short_references(references: References) -> int:
    scorer = _scorer(references)
    return sum(len(scorer.tokenizer(answers[0]).split()) < scorer.max_ngram_order for answers in references)


def _scorer(references: References) -> Any:
    from sacrebleu.metrics import BLEU

    name = _tokenizer_for(references)
    split = BLEU(tokenize=name).tokenizer
    # Where a right answer has no 4-gram, BLEU-4 is zero whatever is predicted.
    order = min(4, max(1, *(len(split(answers[0]).split()) for answers in references)))
    # Padding with "" rather than None would switch off the brevity penalty.
    streams: Any = [[x[at] if at < len(x) else None for x in references] for at in range(max(map(len, references)))]
    return BLEU(lowercase=True, force=True, tokenize=name, max_ngram_order=order, references=streams)


def _tokenizer_for(references: References) -> str:
    """sacrebleu's default splits at spaces, which some scripts do without."""
    letters = Counter(letter for answers in references for answer in answers for letter in answer if letter.isalpha())

    def share(*scripts: str) -> float:
        own = (count for letter, count in letters.items() if unicodedata.name(letter, "").startswith(scripts))
        return sum(own) / max(1, letters.total())

    return "char" if share(*SPLIT_BY_CHARACTER) > LEAST_SHARE else "zh" if share("CJK") > LEAST_SHARE else "13a"
