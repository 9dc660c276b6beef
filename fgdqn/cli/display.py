"""What `train` and `resume` print and draw when they end."""

import math
import os
import shlex
from collections import Counter
from collections.abc import Iterable
from importlib import import_module
from itertools import zip_longest
from pathlib import Path

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from fgdqn.core.errors import Refusal
from fgdqn.metrics.catalog import METRICS
from fgdqn.results.departures import departure_table
from fgdqn.results.labels import PROBLEM_NAME, defines_problem, difference_lines, label, printable
from fgdqn.results.metrics import best_first, estimate, final_names, headline_names, in_order, terminal_names
from fgdqn.results.names import Names
from fgdqn.results.overall import overall, overall_table
from fgdqn.results.questions import ENDINGS, ending
from fgdqn.results.settings import Results, Setting
from fgdqn.results.statistics import Estimate, Share
from fgdqn.results.tables import Cell, Row, Table, cell_parts, final_table, number, policy_table
from fgdqn.results.ties import are_tied, final_cells, leaders
from fgdqn.results.verdict import is_poor, judge
from fgdqn.store.load import StoredJob, load_job
from fgdqn.system import process

MOST_SETTINGS = 40
MOST_STATES = 16
MOST_NOTES = 8
MOST_PROBLEMS = 6
MOST_NAMED = 4  # settings in one sentence
KEYS_SHARE = 0.6  # of the terminal's width, for the columns that name a setting
EPISODE_BYTES = 8_000_000  # plenty for a picture, and memory stays flat however long the run


def preload() -> None:
    """Imports what `show_results` needs, for a background thread to call during training."""
    with process.importing():
        import_module("fgdqn.results.curves")
        import_module("PIL.PngImagePlugin")


def terminal() -> Console:
    """A console that prints users' text as it is, never as markup."""
    return Console(markup=False, emoji=False, highlight=False)


def show_results(job_folders: list[Path], picture: Path, verdicts: bool = True) -> None:
    """Prints the results of these jobs, and draws their learning curves to `picture`."""
    console = terminal()
    jobs, unread = [], []
    for folder in job_folders:
        try:
            jobs.append(load_job(folder, max(EPISODE_BYTES / len(job_folders), 100_000)))
        except Refusal as refusal:
            unread.append(str(refusal))
    results = Results(jobs, unread)
    names = Names(results)
    if results.settings:
        console.print(f"\n{_title(names)}", style="bold")
    if verdicts:
        _show_verdicts(console, names)
    if len(results.settings) == 1:
        _show_setting(console, results.settings[0])
    elif results.settings:
        _show_sweep(console, names)
        show_overall(console, names)
    for message in unread[:MOST_NOTES]:
        console.print(printable(message), style="yellow", soft_wrap=True)
    if verdicts and (poor := [job for setting in results.settings if is_poor(setting) for job in setting.jobs]):
        console.print(f"Find out why: fgdqn diagnose {_folder_above(poor)}", soft_wrap=True)
    if len(results.settings) == 1:
        console.print(f"All metrics: fgdqn report {_folder_above(jobs)}", soft_wrap=True)

    from fgdqn.results.curves import draw_curves

    problems = results.problems[:MOST_PROBLEMS]
    if draw_curves(results, problems, picture):
        part = f" (the first {len(problems)} problems)" if len(results.problems) > len(problems) else ""
        console.print(f"Learning curves{part}: {printable(picture)}", soft_wrap=True)
    if len(results.settings) > 1:
        console.print(f"Full comparison: fgdqn report {_folder_above(jobs)}", soft_wrap=True)


def show_other_differences(console: Console, names: Names, settings: list[Setting]) -> None:
    """What differs beyond the keys that name the settings."""
    if lines := difference_lines([names.shortened(setting.config) for setting in settings], names.results.keys):
        console.print("\nOther values differ too:")
        for line in lines[:MOST_SETTINGS]:
            console.print(Padding.indent(line, 2))


def show_overall(console: Console, names: Names) -> None:
    """Each method's score over several problems, where there is one."""
    table = overall_table(overall(names.results), names)
    if table.rows:
        print_table(console, Table(table.rows[:MOST_SETTINGS], table.caption))
        console.print()


def _show_verdicts(console: Console, names: Names) -> None:
    """How good the result is, or the best on each of a few problems, and which are poor."""
    results = names.results
    if len(results.problems) <= MOST_PROBLEMS:
        for group in results.problems:
            leading = leaders(group)
            if text := judge(leading[0]).text:
                console.print(f"\n{_whose(names, group, leading)}{text}", style="bold")
    poor = [setting for setting in results.settings if is_poor(setting)]
    if poor and len(results.settings) > 1:
        which = f": {'; '.join(_typed(names, setting) for setting in poor)}" if len(poor) <= MOST_NAMED else ""
        console.print(f"{len(poor):,} of {len(results.settings):,} settings did poorly{which}.")


def _whose(names: Names, group: list[Setting], leading: list[Setting]) -> str:
    """What comes before the verdict on the first of a problem's `leading` settings."""
    first = _typed(names, leading[0])
    if len(group) == 1:
        return f"{first}. " * (len(names.results.settings) > 1)
    if len(leading) == 1:
        return f"Best{' on a single seed' * (len(leading[0].counted) == 1)}: {first}. "
    problem = _typed(names, leading[0], filter(defines_problem, names.results.keys))
    methods = [_typed(names, setting, names.results.method_keys) for setting in leading[:MOST_NAMED]]
    which = "; ".join(methods)
    which += f" and {len(leading) - MOST_NAMED:,} more" * (len(leading) > MOST_NAMED)
    where = f" at {problem}" * bool(problem)
    return f"{'A tie' if are_tied(leading) else 'No clear difference'}{where}: {which}. For {methods[0]}: "


def _typed(names: Names, setting: Setting, keys: Iterable[str] | None = None) -> str:
    """A setting as the user would type it, but with short paths."""
    return printable(label(names.shortened(setting.config), names.results.keys if keys is None else keys))


def _folder_above(jobs: Iterable[StoredJob]) -> str:
    """As a word of a command."""
    folder = Path(os.path.commonpath([job.folder.absolute() for job in jobs]))
    return printable(shlex.quote(str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)))


def _title(names: Names) -> str:
    results = names.results
    setting, counts = results.settings[0], {len(each.seeds) for each in results.settings}
    seeds = f"{max(counts):,} seed{'s' * (counts != {1})}"
    if len(results.settings) > 1:
        shared = _typed(names, setting, [key for key in ("agent", *PROBLEM_NAME) if key not in results.keys])
        return f"{shared}{': ' * bool(shared)}{len(results.settings):,} settings" + f", {seeds} each" * (
            len(counts) == 1
        )
    keys = ["agent", *PROBLEM_NAME, "gamma" if "gamma" in setting.config else "criterion"]
    keys += ["horizon"] * bool(setting.config.get("horizon"))
    title = f"{_typed(names, setting, keys)}: {seeds}"
    if setting.counted:
        steps = max(seed.run.steps for seed in setting.counted)
        title += f", {steps:,} step{'s' * (steps != 1)}"
    return printable(title) + " (biased)" * setting.biased


def _meaning(name: str, settings: list[Setting]) -> str:
    """What q_max covers depends on the problem. Only a run with finite states stores its policy."""
    finite = {bool(seed.run.policy) for setting in settings for seed in setting.counted}
    if name == "q_max" and len(finite) == 1:
        return "Largest |Q| in any state" if True in finite else "Largest |Q| at the 32 latest observations"
    return METRICS[name].meaning if name in METRICS else ""


def _q_max_note(columns: Iterable[object], settings: list[Setting]) -> str:
    return f"q_max is the l{_meaning('q_max', settings)[1:]}." * ("q_max" in columns)


def _show_setting(console: Console, setting: Setting) -> None:
    seeds, rows = len(setting.seeds), []
    for name in terminal_names([setting]):
        cell = estimate(setting, name)
        if cell is None:
            continue
        value, interval = cell_parts(cell)
        row: Row = {"metric": name}
        if seeds == 1:
            row["value"] = ("yes" if cell.count else "no") if isinstance(cell, Share) else value
            row["meaning"] = _meaning(name, [setting])
        elif seeds == 2:
            row |= {"over seeds": f"{value} {interval}".strip(), "meaning": _meaning(name, [setting])}
        else:
            row |= {"over seeds": value, "95% interval": interval, "range": _range(setting, name, cell)}
        rows.append(row)
    print_table(console, Table(rows, _q_max_note([row["metric"] for row in rows if seeds > 2], [setting])))
    if policies := policy_table(setting, MOST_STATES):
        print_table(console, policies)
    if departures := departure_table(setting, MOST_STATES):
        print_table(console, Table(departures.rows))
        console.print(departures.caption, style="dim")
    ends = Counter(map(ending, setting.seeds))
    if ends["oscillating"] or (seeds > 1 and (ends["trapped"] or ends["near optimal"])):
        tally = ", ".join(f"{ends[name]:,} {name}" for name in ENDINGS if ends[name])
        meaning = " A trapped seed has stayed with a poor policy." * bool(ends["trapped"])
        console.print(f"Over the last quarter of the run: {tally}.{meaning}")
    _print_notes(console, setting.caveats())


def _range(setting: Setting, name: str, cell: Cell) -> str:
    if not isinstance(cell, Estimate) or isinstance(cell, Share) or math.isnan(cell.low):
        return "(median)" if isinstance(cell, int) else ""
    values = [value for value in setting.finals(name) if math.isfinite(value)]
    least, most = min(values), max(values)
    return f"{number(least, most - least)} to {number(most, most - least)}"


def _show_sweep(console: Console, names: Names) -> None:
    results = names.results
    shown, counts = results.settings, {len(setting.seeds) for setting in results.settings}
    captions = {1: "", 2: "Means of two seeds, with their values."}
    caption = captions.get(max(counts), "Means and shares of seeds, with 95% intervals.")
    if len(shown) > MOST_SETTINGS:
        by_rank = [each for rank in zip_longest(*map(best_first, results.problems)) for each in rank if each]
        kept = set(by_rank[:MOST_SETTINGS])
        shown = [setting for group in results.problems for setting in best_first(group) if setting in kept]
        caption += f" Shown: {len(shown)} settings, the best on their problems."
    table = final_table(results, shown)
    metrics = in_order(name for group in results.problems for name in terminal_names(group))
    metrics = [name for name in metrics if name in table.columns]
    leading = {name for group in results.problems for name in headline_names(group)[:1]}
    if len(leading) > 1:  # problems of different kinds: each gets its first metric before any gets a second
        metrics.sort(key=lambda name: name not in leading)
    left_out = {*final_names(shown), *["seeds"] * (len(counts) == 1)}
    columns = [name for name in table.columns if name not in left_out] + metrics
    cells = {setting: row for group in results.problems for setting, row in final_cells(group, metrics).items()}
    rows = [
        row | cells[setting] | {key: names.shortened(setting.config).get(key) for key in results.keys}
        for setting, row in zip(shown, table.rows, strict=True)
    ]
    widths = {name: max(cell_len(name), *(len(_cell(row[name])) for row in rows)) + 2 for name in columns}
    if sum(widths[key] for key in results.keys) > KEYS_SHARE * console.width:  # one column, which wraps
        rest = [name for name in columns if name not in results.keys]
        rows = [{"setting": _typed(names, setting)} | row for setting, row in zip(shown, rows, strict=True)]
        columns, widths["setting"] = ["setting", *rest], console.width // 2
    # Metrics come last, the most telling first: drop them from the end until none has to wrap.
    while sum(widths[name] for name in columns) - 2 > console.width and set(metrics[1:]) & set(columns):
        columns.pop()
    caption = f"{caption} {_q_max_note(columns, shown)}".strip()
    print_table(console, Table([{name: row[name] for name in columns} for row in rows], caption))
    show_other_differences(console, names, shown)

    concerned = [(setting, caveat) for setting in results.settings for caveat in setting.caveats()]
    repeats = Counter(caveat for _, caveat in concerned)
    notes = [
        f"{_typed(names, setting) if repeats[caveat] == 1 else f'{repeats[caveat]:,} settings'}: {caveat}"
        for setting, caveat in concerned
    ]
    diverged = sum(len(setting.having("diverged")) for setting in results.settings)
    total = [f"{diverged:,} seeds diverged in all."] * (diverged > 0 and len(results.settings) > MOST_NOTES)
    _print_notes(console, total + list(dict.fromkeys(notes)))


def _cell(cell: Cell) -> Text:
    value, interval = cell_parts(cell)
    return Text.assemble((value, "bold" * getattr(cell, "is_best", False)), (f" {interval}" if interval else "", "dim"))


def print_table(console: Console, table: Table) -> None:
    if not table.rows:
        return
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    columns = table.columns
    for name in columns:
        grid.add_column(Text(printable(name)), overflow="fold")
    for row in table.rows:
        grid.add_row(*(_cell(row.get(name)) for name in columns))
    console.print()
    console.print(grid)
    if table.caption:
        console.print(table.caption, style="dim")


def _print_notes(console: Console, notes: list[str]) -> None:
    console.print()
    for note in notes[:MOST_NOTES]:
        console.print(printable(note), style="yellow")
    if len(notes) > MOST_NOTES:
        console.print(f"`fgdqn report` lists {len(notes) - MOST_NOTES:,} more notes.", style="yellow")
