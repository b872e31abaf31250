"""The board as a live view, as one line, and as the cost of a dry run."""

from collections import Counter

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from cl_core.jobs.downloads import DownloadStep
from cl_core.launch.display.board import Board
from cl_core.launch.hardware import memory_outlook

DOWNLOADS_NAMED = 4


def live_view(board: Board, height: int) -> RenderableType:
    """Users' names are wrapped in `Text`, or rich would read brackets in them as markup."""
    bars = _grid(None, None, "right")
    for name, steps in sorted(board.studies.items(), key=lambda x: x[1] <= board.done)[: max(1, height // 4)]:
        done = len(steps & board.done)
        bars.add_row(Text(name), ProgressBar(len(steps), done, width=30), f"{done}/{len(steps)}")
    room = max(2, height - bars.row_count - 7)
    jobs = _grid("Running", "Device", "Step", "Loss")
    for running in list(board.running.values())[: room // 2]:
        heartbeat, label = board.heartbeat(running), running.job.rpartition("-")[0] or running.job
        cells = (
            label.replace("/", " "),
            heartbeat.get("device", ""),
            heartbeat.get("step", ""),
            heartbeat.get("loss", ""),
        )
        jobs.add_row(*map(Text, cells))
    if (more := len(board.running) - jobs.row_count) > 0:
        jobs.add_row(f"and {more} more")
    scores = _grid("Study", "Latest of each run", "Tasks", "Mean score")
    for latest in sorted(board.latest(room - jobs.row_count), key=lambda x: (x.study, x.run)):
        scores.add_row(*map(Text, (latest.study, latest.run, latest.tasks, latest.score)))
    tables = [part for table in (jobs, scores) if table.row_count for part in ("", table)]
    return Group(Text(board.headline(), style="bold"), bars, *tables)


def _grid(*headings: str | None) -> Table:
    table = Table(box=None, pad_edge=False, show_header=bool(headings[0]), header_style="dim")
    for heading in headings:
        table.add_column(heading or "", no_wrap=True, justify="right" if heading == "right" else "left")
    return table


def progress_line(board: Board) -> str:
    latest = [f" Latest: {x.run}, scores {x.score} after {x.tasks} tasks." for x in board.latest(1)]
    return f"{board.headline()}.{''.join(latest)}"


def cost_lines(board: Board) -> list[str]:
    """Of the jobs that Snakemake would run for the target."""
    agenda, jobs = board.agenda, set(board.jobs.values())
    steps = [step for name, step in agenda.plan.steps.items() if name in jobs]
    if not steps:
        return ["Dry run: every step is finished, so only tables would be written."]
    kinds = Counter(step.kind for step in steps)
    lines = [f"Dry run: {len(steps):,} steps for {', '.join(board.studies)}."]
    lines += [f"  {kind:<{max(map(len, kinds))}} {count:>6,}" for kind, count in kinds.items()]
    sizes = {name: x.megabytes or 0 for name, x in agenda.plan.catalog.downloads.items()}
    labels = sorted((x.label for x in steps if isinstance(x, DownloadStep)), key=lambda x: -sizes.get(x, 1e9))
    named = [f"{x} ({sizes[x]:,.0f} MB)" if sizes.get(x) else x for x in labels[:DOWNLOADS_NAMED]]
    if rest := labels[DOWNLOADS_NAMED:]:
        named.append(f"and {len(rest)} more")
    lines.append(f"Downloads: {', '.join(named) or 'none'}.")
    lines += [f"Memory: {memory}"] if (memory := memory_outlook(steps)) else []
    return [*lines, f"Disk: {agenda.disk_outlook(steps)}", f"Time: {board.estimates.sentence(steps)}"]
