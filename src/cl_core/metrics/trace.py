"""The metrics that the TRACE benchmark adds."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from cl_core.metrics.bleu import References

Grams = Counter[tuple[str, ...]]


def first_character(predictions: Sequence[str], references: References) -> float:
    """For answers that start with the letter of an option, and go on with a reason."""
    pairs = zip(predictions, references, strict=True)
    return 100 * fmean(given.strip()[:1] in [x.strip()[:1] for x in wanted] for given, wanted in pairs)


def edit_similarity(predictions: Sequence[str], references: References) -> float:
    """For lines of code, after Py150's placeholders have become the literals that they stand for."""
    from rapidfuzz.fuzz import ratio

    pairs = zip(map(_with_literals, predictions), references, strict=True)
    return fmean(max(round(ratio(given, _with_literals(x))) for x in wanted) * bool(given) for given, wanted in pairs)


def _with_literals(code: str) -> str:
    code = re.sub("<(?:STR|CHAR)_LIT>", "", code.replace("<NUM_LIT>", "0"))
    return re.sub("<(?:STR|NUM|CHAR)_LIT:(.*?)>", r"\1", code, flags=re.DOTALL)


def sari(predictions: Sequence[str], references: References, inputs: Sequence[str]) -> float:
    """Xu et al. (2016), as Hugging Face computes it: for each sentence, with 0/0 taken as 1."""
    scores = []
    for source, given, wanted in zip(inputs, predictions, references, strict=True):
        by_order = [
            _operations(_grams(source, n), _grams(given, n), [_grams(x, n) for x in wanted]) for n in range(1, 5)
        ]
        scores.append(fmean(by_order))
    return 100 * fmean(scores)


def _grams(text: str, order: int) -> Grams:
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

    words = Tokenizer13a()(text.lower()).split(" ")
    return Counter(zip(*(words[at:] for at in range(order)), strict=False))


def _operations(source: Grams, given: Grams, wanted: list[Grams]) -> float:
    """The mean of the F1 of kept n-grams, the precision of deleted ones, and the F1 of added ones."""
    target = sum(wanted, Counter())
    source, given = (Counter({gram: count * len(wanted) for gram, count in x.items()}) for x in (source, given))
    kept, deleted, added = source & given, source - given, given.keys() - source.keys()
    well_added = len(added & target.keys())
    keeping = _f1(_precision(kept, kept & target), _share((kept & target).total(), (source & target).total()))
    adding = _f1(_share(well_added, len(added)), _share(well_added, len(target.keys() - source.keys())))
    return (keeping + _precision(deleted, deleted - target) + adding) / 3


def _precision(made: Grams, good: Grams) -> float:
    return _share(sum(good[gram] / made[gram] for gram in good), len(made))


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 1


def _f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0
