"""A model may answer with what it was trained on."""

from collections.abc import Sequence

from cl_core.report.scores.results import Row
from cl_core.text.privacy.quotes import Quotes


def without_quotes(rows: Sequence[Row], quotes: Quotes) -> list[Row]:
    """With None for each prediction that may repeat a private text. The rows' own references are no secret."""
    answers = {row["prediction"] for row in rows} - {None} - {x for row in rows for x in row["references"]}
    quoting = set(filter(quotes.may_quote, answers))
    return [row | {"prediction": None} if row["prediction"] in quoting else row for row in rows]
