"""The Markdown tables of one suite. Each is empty when it would have nothing to show."""

from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import Any

from .ratios import grouped, max_ratio, mean_ratio, ratio, reading, sides, started
from .spec import Comparison, Record

Column = tuple[str, Callable[[Record], str]]

_BLANK = "–"
_WIDE = 256  # Features, from which the dot products are nearly all of the work.
_TEXT_COLUMNS = ("Case", "Contender", "Parameters", "Ratio", "Call", "Peer", "Chosen", "Setup")
_TEXT_COLUMNS += ("Group", "Kernel", "Worst loss", "Worst time")
_METRICS = {
    "fit_s": "fit time",
    "predict_s": "batch prediction time",
    "one_row_s": "one-row prediction time",
    "log_loss": "test log loss",
}


def duration(record: Record, metric: str) -> str:
    """Format a time to three digits, or as a lower bound."""
    if (found := reading(record, metric)) is None:
        return _BLANK
    value, exceeded = found
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{'> ' if exceeded else ''}{float(f'{value * scale:.3g}'):g} {unit}"


def case_table(records: list[Record]) -> str:
    """List the sizes and parameters of the cases."""

    def parameters(record: Record) -> str:
        given = (f"{k}={v}" for k, v in record["params"].items() if k != "model")
        return ", ".join(given) or _BLANK

    columns = [
        _field("Case", "case"),
        ("Rows × features", lambda r: f"{r['rows']:,} × {r['features']:,}"),
        _field("Classes", "classes"),
        _field("Test rows", "test_rows", ","),
        ("Input MB", lambda r: f"{r['input_mb']:,.1f}{' (sparse)' if r['sparse'] else ''}"),
        ("Parameters", parameters),
    ]
    cases = grouped((r for r in records if "data" in r), "case").values()
    return _record_table(columns, [case[0] | case[0]["data"] for case in cases])


def ratio_table(records: list[Record], comparisons: Sequence[Comparison]) -> str:
    """Give each comparison by case, with its summary and definition."""
    cases = grouped(records, "case")
    columns = {each: [ratio(each, case) for case in cases.values()] for each in comparisons}
    columns = {each: column for each, column in columns.items() if any(column)}
    if not columns:
        return ""
    known = [list(filter(None, column)) for column in columns.values()]
    rows = [
        *zip(cases, *columns.values(), strict=True),
        ["**Geometric mean**", *map(mean_ratio, known)],
        ["**Minimum**", *map(min, known)],
        ["**Maximum**", *map(max_ratio, known)],
        ["Cases counted", *(f"{len(ratios)} of {len(cases)}" for ratios in known)],
    ]
    legend = (
        f"- {each.title}: {_METRICS.get(each.metric, each.metric)} of "
        f"{'the best of ' if len(each.rivals) > 1 else ''}{', '.join(each.rivals)} "
        f"over that of {each.subject}."
        for each in columns
    )
    return _table(["Ratio", *(each.title for each in columns)], rows) + "\n\n" + "\n".join(legend)


def result_table(records: list[Record]) -> str:
    """Give the measurements of every contender that started."""
    columns = [
        _field("Case", "case"),
        _field("Contender", "contender"),
        ("Fit", lambda r: "crashed" if _crashed_in_fit(r) else duration(r, "fit_s")),
        ("First fit", _first_fit),
        ("Batch", lambda r: duration(r, "predict_s")),
        ("One row", lambda r: duration(r, "one_row_s")),
        _field("Peak MB", "peak_mb", ",.0f"),
        _field("Accuracy", "accuracy", ".5f"),
        _field("RMSE", "rmse", ".4f"),
        _field("Difference", "difference", ".1e"),
        _field("Outliers", "outliers", ".4f"),
        _field("Log loss", "log_loss", ".4f"),
        _field("Calibration", "calibration_error", ".4f"),
        _field("CV score", "cv_score", ".4f"),
        ("Chosen", _chosen),
        _field("Setup", "setup"),
        _field("Tol", "tol", ".1e"),
        _field("Excess", "excess", ".1e"),
        _field("KKT", "kkt_violation", ".2e"),
        _field("Gap", "gap", ".1e"),
        _field("Objective", "objective", ".8g"),
    ]
    return _record_table(columns, [r for r in records if started(r)])


def baseline_tables(records: list[Record], baselines: Sequence[str]) -> str:
    """Summarise the ratios to the baseline in each group of cases, then list every case.

    A case's group is its name up to the first slash.
    """
    rows = [
        row
        for case in grouped(filter(started, records), "case").values()
        for row in _against_baseline(case, baselines)
    ]
    summary = [
        [group, contender, f"{len(rated)} of {len(grouped(members, 'case'))}"]
        + [cell for key in ("loss_ratio", "time_ratio") for cell in _mean_and_worst(rated, key)]
        for group, members in grouped(rows, "group").items()
        for contender, rated in grouped(
            (r for r in members if "loss_ratio" in r), "contender"
        ).items()
        if contender not in baselines
    ]
    header = ["Group", "Contender", "Cases", "Mean loss", "Worst loss", "Mean time", "Worst time"]
    columns = [
        _field("Case", "case"),
        _field("Contender", "contender"),
        _field("Loss", "loss", ".4g"),
        _field("Loss ratio", "loss_ratio", ".3f"),
        ("Fit", lambda r: duration(r, "fit_s")),
        _field("Time ratio", "time_ratio", ".3f"),
        _field("Peak MB", "peak_mb", ",.0f"),
        _field("Process MB", "process_mb", ",.0f"),
        _field("CV score", "cv_score", ".4f"),
        _field("Test score", "test_score", ".4f"),
        _field("Kernel", "kernel"),
    ]
    parts = ["Geometric means of the ratios, and the largest:", _table(header, summary)]
    return "\n\n".join([*(parts if summary else []), _record_table(columns, rows)])


def _against_baseline(case: list[Record], baselines: Sequence[str]) -> list[Record]:
    """Add to one case's records the fields that ``baseline_tables`` shows."""
    rows = [record | {"group": record["case"].split("/")[0]} for record in case]
    scored = [row for row in rows if "log_loss" in row or "rmse" in row]
    for row in scored:
        row["loss"] = row["rmse"] if "rmse" in row else row["log_loss"]
        if "cv_score" in row:
            row["test_score"] = row.get("r2", -row["loss"])
    if base := next((r for r in scored if r["contender"] in baselines and r["loss"]), None):
        for row in scored:
            row["loss_ratio"] = row["loss"] / base["loss"]
            row["time_ratio"] = row["fit_s"] / base["fit_s"]
    return rows


def _mean_and_worst(rows: list[Record], key: str) -> list[str]:
    worst, ratios = max(rows, key=lambda row: row[key]), [row[key] for row in rows]
    mean = geometric_mean(ratios) if all(ratios) else 0
    return [f"{mean:.3f}", f"{worst[key]:.3f} ({worst['case'].split('/')[-1]})"]


def ranking_tables(records: list[Record], comparisons: Sequence[Comparison]) -> str:
    """Summarise each comparison, then list every ratio of every case, the worst first."""
    found = sorted(
        (
            {"ratio": value, "call": each.title, "metric": each.metric, "sides": sides(each, case)}
            for case in grouped(records, "case").values()
            for each in comparisons
            if (value := ratio(each, case))
        ),
        key=lambda cell: cell["ratio"],
    )
    if not found:
        return ""
    calls = {call: [c["ratio"] for c in cells] for call, cells in grouped(found, "call").items()}
    summary = [
        [call, len(ratios), sum(r.value < 1 for r in ratios), min(ratios), mean_ratio(ratios)]
        for call, ratios in calls.items()
    ]
    columns = [
        ("Case", lambda c: c["sides"][0]["case"]),
        _field("Call", "call"),
        ("Speed-up", lambda c: str(c["ratio"])),
        ("fastklr", lambda c: duration(c["sides"][0], c["metric"])),
        ("Peer's time", lambda c: duration(c["sides"][1], c["metric"])),
        ("Peer", lambda c: c["sides"][1]["contender"]),
    ]
    header = ["Call", "Cells", "Slower than the peer", "Minimum", "Geometric mean"]
    return _table(header, summary) + "\n\n" + _record_table(columns, found)


def scale_table(records: list[Record]) -> str:
    """Set fastklr's memory against its input, and its growth against that of the rows."""
    own = {r["case"]: r for r in records if r["contender"] == "fastklr" and "peak_mb" in r}
    if not any(r.get("grown_from") for r in own.values()):
        return ""

    def growth(measure: Callable[[Record], float]) -> Callable[[Record], str]:
        def cell(record: Record) -> str:
            base = own.get(record["grown_from"])
            return f"{measure(record) / measure(base):.1f}" if base and measure(base) else _BLANK

        return cell

    columns = [
        _field("Case", "case"),
        ("Fit", lambda r: duration(r, "fit_s")),
        ("Converged", lambda r: "**no**" if r.get("converged") is False else "yes"),
        _field("Peak MB", "peak_mb", ",.1f"),
        ("Of input", lambda r: f"{r['peak_mb'] / r['data']['input_mb']:.0%}"),
        ("Rows ×", growth(lambda r: r["data"]["rows"])),
        ("Time ×", growth(lambda r: r["fit_s"])),
        ("Memory ×", growth(lambda r: r["peak_mb"])),
    ]
    raced = {r["case"] for r in records if r["contender"] != "fastklr"}
    return _record_table(columns, [r for case, r in own.items() if case not in raced])


def pass_table(records: list[Record]) -> str:
    """Give the KLR solvers' own counts, and prediction as a share of the machine's limit."""
    columns = [
        _field("Case", "case"),
        _field("Contender", "contender"),
        _field("Steps", "n_iter"),
        _field("Passes", "n_passes", ".1f"),
        _field("Own gap", "duality_gap", ".1e"),
        ("Converged", lambda r: "yes" if r.get("converged") else "**no**"),
        _field("Process MB", "process_mb", ",.0f"),
        ("Batch sgemm", _prediction_share),
    ]
    fits = (r for r in records if r["params"]["model"] == "klr" and r.get("n_passes"))
    chosen = [r for r in fits if r["contender"] in ("fastklr", "numpy")]
    return _record_table(columns, chosen)


def _prediction_share(record: Record) -> str:
    data = record["data"]
    if data["sparse"] or data["features"] < _WIDE or "predict_s" not in record:
        return _BLANK
    operations = 2 * data["features"] * data["test_rows"] * record["n_support"]
    return f"{operations / record['predict_s'] / (record['hardware']['sgemm_gflops'] * 1e9):.0%}"


def _chosen(record: Record) -> str:
    return ", ".join(f"{k}={v:.4g}" for k, v in record.get("chosen", {}).items()) or _BLANK


def _first_fit(record: Record) -> str:
    times = record.get("fit_times", [])
    return duration({"fit_s": times[0]}, "fit_s") if len(times) > 1 else _BLANK


def _crashed_in_fit(record: Record) -> bool:
    return record["status"] == "crashed" and "fit_s" not in record


def _field(title: str, key: str, style: str = "") -> Column:
    return title, lambda record: format(record[key], style) if key in record else _BLANK


def _record_table(columns: list[Column], records: list[Record]) -> str:
    """Tabulate records, leaving out the columns that none of them fills."""
    cells = {title: [cell(record) for record in records] for title, cell in columns}
    cells = {title: column for title, column in cells.items() if set(column) - {_BLANK}}
    return _table(list(cells), list(zip(*cells.values(), strict=True))) if cells else ""


def _table(header: list[str], rows: Sequence[Sequence[Any]]) -> str:
    rule = ["---" if title in _TEXT_COLUMNS else "--:" for title in header]
    lines = (
        [_BLANK if cell is None else str(cell) for cell in row] for row in [header, rule, *rows]
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
