"""Where a policy that was learned from a log leaves the logged behaviour."""

from fgdqn.results.settings import Setting
from fgdqn.results.tables import Row, Table, name_of, number

MOST_ENTRIES = 6  # of a vector


def departure_table(setting: Setting, most: int) -> Table | None:
    """Of the first seed, with the most visited places first."""
    run = next((seed.run for seed in setting.counted), None)
    if run is None or run.log is None:
        return None
    log, problem = run.log, setting.problem
    rows: list[Row] = []
    for departure in log.departures[:most]:
        if departure.state is None:
            entries = list(departure.center.items())[:MOST_ENTRIES]
            parts = (number(value) if name.isdigit() else f"{name}={number(value)}" for name, value in entries)
            row: Row = {"around": ", ".join(parts)}
        else:
            row = {"state": name_of(problem.state_names, departure.state)}
        row["usual action"] = name_of(problem.action_names, departure.logged_action)
        row["departs to"] = name_of(problem.action_names, departure.action)
        rows.append(row | {"samples": departure.samples, "of rows": departure.rows})
    whose = f"The policy of seed {run.seed}" if len(setting.counted) > 1 else "The policy"
    places = f"{len(log.departures):,} {'state' if run.policy else 'region'}{'s' * (len(log.departures) != 1)}"
    caption = [f"{whose} departs from the usual action in {places}."]
    caption += ["Samples are the rows there that take its action."] * bool(rows)
    caption += ["summary.json lists them all."] * (len(rows) < len(log.departures))
    held_out = f"{log.held_out_rows:,} of the log's {log.rows:,} rows were held out for the estimate."
    caption.append(held_out if log.held_out_rows else "The log is too short to hold any rows out for the estimate.")
    return Table(rows, " ".join(caption))
