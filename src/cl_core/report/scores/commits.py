"""A key names a Hub model by its id and revision, and a revision such as `main` moves on to later commits."""

from collections.abc import Iterable, Iterator

from cl_core.store.records import Record


def downloaded_model(record: Record) -> tuple[str, str] | None:
    """The model as the keys name it, and the commit that the step read."""
    if not (found := record["facts"].get("backbone")):
        return None
    revision = record["settings"].get("backbone", {}).get("backbone_revision", "main")
    return found["id"] + f"@{revision}" * (revision != "main"), found["commit"]


def commits_of(records: Iterable[Record]) -> dict[str, set[str]]:
    commits: dict[str, set[str]] = {}
    for model, commit in filter(None, map(downloaded_model, records)):
        commits.setdefault(model, set()).add(commit)
    return commits


def mixed_commits(records: Iterable[Record]) -> Iterator[str]:
    for model, commits in commits_of(records).items():
        if len(commits) > 1:
            yield f"Caution: these runs used different commits of {model}: {' and '.join(sorted(commits))}."
