"""What a reader must know to defend a number: the data, the spread and the recipe."""

import re

from cl_core.plan.model import StudyPlan
from cl_core.report.family import reporter_of
from cl_core.report.printed import is_printed_method
from cl_core.report.scores.probes import in_words, is_lower_better
from cl_core.report.scores.results import Results


def spread_sentence(several_orders: bool, count: int | None = None) -> str:
    """Without `count`, the table has a column n."""
    each = "task order and seed" if several_orders else "seed"
    runs = "n runs" if count is None else runs_counted(count)
    single = " A single run has no deviation." * (count in (None, 1))
    return f"Values are the mean ± sample standard deviation over {runs}, one for each {each}.{single}"


def runs_counted(count: int) -> str:
    return f"n = {count} run{'s' * (count != 1)}"


def subject(study: StudyPlan) -> str:
    """Ends a short caption."""
    counts = {len(run.tasks) for run in study.runs}
    tasks = f"{counts.pop()} " if len(counts) == 1 else ""
    return (
        f"on {study.shown(study.dataset)}" if study.dataset else f"on {tasks}{study.family} task{'s' * (tasks != '1 ')}"
    )


def timing_doubts(results: Results) -> str:
    values = [results.values_of(run) for run in results.study.runs]
    devices = sorted({device for row in values for device in row["devices"].split("; ")})
    doubts = [f"Caution: the times come from different devices ({'; '.join(devices)})."] * (len(devices) > 1)
    doubts += ["Caution: some jobs may have shared a GPU."] * any(row["shared_card"] for row in values)
    return " ".join(doubts) or f"The times were measured on {devices[0]}."


def about_probes(results: Results) -> str:
    rows, said = results.rows.get("probes", ()), []
    for probe in results.study.probes:
        if own := [row for row in rows if row["probe"] == probe]:
            first = min(own, key=lambda row: row["step"])
            starts = sorted({f"{row['score']:.1f}" for row in own if row["step"] == first["step"]}, key=float)
            start = starts[0] if len(starts) == 1 else f"{starts[0]} to {starts[-1]}"
            when = "in the saved state" if first["step"] else "before any task"
            metric = in_words(first["metric"]) + " (lower is better)" * is_lower_better(first["metric"])
            name = results.study.shown(probe)
            said.append(
                f"The probe {name} is scored by {metric} on {first['n_items']} items, and was at {start} {when}."
            )
    return (
        " ".join(["A probe is data that is never learned, and its change is its last score minus its first.", *said])
        if said
        else ""
    )


def notes(study: StudyPlan, *sentences: str, shows_scores: bool = True) -> str:
    parts = [*sentences, study.narrowing]
    if shows_scores:
        parts += [
            f"Scores are on {study.split} data, and each task counts equally, whatever its size.",
            about_the_data(study),
        ]
        parts += reporter_of(study).about_the_scenario(study)
    if shows_scores and (unscored := dict.fromkeys(task for run in study.runs for task in run.unscored)):
        parts.append(
            f"Some scores of {', '.join(unscored)} are missing, since the data is gone or was scored on another split "
            "or by another metric. A measure that needs them is left empty, and scores.csv has the others."
        )
    if failed := sum(count for name, count in study.failed_replays.items() if name in study.methods):
        parts.append(
            f"In {failed} run{'s' * (failed > 1)} of the methods marked (replay failed), the generated examples could "
            "not stand in for some old data, so those scores do not represent the method."
        )
    if study.older_steps:
        parts.append(f"The code has changed since {study.older_steps} of the steps behind these results were computed.")
    if any(run.saved for run in study.runs):
        parts.append("The runs continue from a saved state, whose scores and times are included.")
    if study.pick:
        parts.append(_about_the_picks(study))
    if study.lacks_held_out:
        parts.append(
            "The validation data was held out of the training data, so no model here, baselines included, saw all of "
            "it."
        )
    parts.append(_recipe_sentence(study))
    parts += reporter_of(study).about_the_methods(study, shows_scores)
    return " ".join(filter(None, parts))


def _about_the_picks(study: StudyPlan) -> str:
    """A method that had more trials had more chances."""
    by_count: dict[int, list[str]] = {}
    for base in dict.fromkeys(method.base for method in study.methods.values()):
        by_count.setdefault(study.trials.get(base, 1), []).append(study.shown(base))
    untuned = by_count.pop(1, [])
    tuned = "; ".join(f"{count} trials for {', '.join(names)}" for count, names in by_count.items())
    sentences = [f"Settings were picked by {study.pick} on validation data, from {tuned}."] * bool(tuned)
    return " ".join(sentences + [f"{', '.join(untuned)} had 1 trial, so no settings were picked."] * bool(untuned))


def about_the_data(study: StudyPlan) -> str:
    sources: dict[str, list[str]] = {}
    for name, origin in study.origins.items():
        sources.setdefault(origin, []).append(study.shown(name))
    origins = [origin + f" for {', '.join(names)}" * (len(sources) > 1) for origin, names in sources.items()]
    return " ".join([*[f"The {study.split} data is {'; and '.join(origins)}."] * bool(origins), *cautions(study)])


def cautions(study: StudyPlan) -> list[str]:
    """Planning words a count as a warning, `pets: 3 of 8 ...`. In a caption it is a sentence."""
    return [re.sub(r"^(\S+): (?=\d+ of )", r"In \1, ", caution) for caution in study.cautions]


def _recipe_sentence(study: StudyPlan) -> str:
    rows = [row for table in study.printed.values() for row in table if row["recipe"] == study.paper_recipe]
    methods = study.methods.values()
    unprinted = {x.base for x in methods if not any(is_printed_method(x, row) for row in rows)}
    # What the paper itself sets for a method is no change from it.
    papers_own = list(dict.fromkeys(study.shown(x.base) for x in methods if x.departures and x.base not in unprinted))
    changes = {
        x.base: [f"{key} = {value!r}" for key, value in x.departures.items() if x.base in unprinted] for x in methods
    }
    having = {change: tuple(x for x in changes if change in changes[x]) for own in changes.values() for change in own}
    listed = [change for change, names in having.items() if len(names) == len(changes)]
    for names in dict.fromkeys(x for x in having.values() if len(x) < len(changes)):
        others = [name for name in changes if name not in names]
        is_most = len(others) < len(names)
        whom = "all but " * is_most + ", ".join(map(study.shown, others if is_most else names))
        listed.append(f"{', '.join(change for change, own in having.items() if own == names)} for {whom}")
    settings, changed = f"The settings (recipe {study.recipe})", "; ".join(listed)
    if not study.paper_recipe:
        return (
            f"{settings} are not those of a published paper"
            + f", and have these changes: {changed}" * bool(listed)
            + "."
        )
    sentence = (
        f"{settings} differ from the published ones: {changed}." if listed else f"{settings} are the published ones."
    )
    whose = ", ".join(papers_own) if unprinted else "each method"
    return sentence + f" They include what the paper sets for {whose}." * bool(papers_own)
