"""The command line."""

import argparse
import datetime
import shlex
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NoReturn

from . import machine
from .ratios import ratio, started
from .report import publish, read_runs, write_json, write_report
from .runner import Entry, Settings, races
from .spec import Record, Sources
from .suites import DEFAULT_SUITES, SUITES
from .tables import duration

_PROGRAM = "python -m benchmarks"
_DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\n")


def _positive(kind: type) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < 1e9:
            raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1e9")
        return value

    return number


def _directory(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a directory")
    return Path(text)


def _parser() -> _Parser:
    parser = _Parser(prog=_PROGRAM, description="Race fastklr against its peers.")
    add = parser.add_argument
    defaults = " ".join(DEFAULT_SUITES)
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: {defaults})")
    add("--data", type=_directory, metavar="DIR", help="LIBSVM-format files, or folders of tables")
    add("--fashion", type=_directory, metavar="DIR", help="Fashion-MNIST (default: Debian's copy)")
    add("--quick", action="store_true", help="run small cases that need no files")
    add(
        "--case",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="run only these cases (* and ? match)",
    )
    add("--contender", nargs="+", action="extend", metavar="NAME", help="run only these")
    add("--repeats", type=_positive(int), metavar="N", help="fits to time (default: by suite)")
    add(
        "--timeout", type=_positive(float), metavar="S", help="limit of one fit (default: by suite)"
    )
    add("--output", type=Path, default=Path("benchmark-results"), metavar="DIR", help="%(default)s")
    add("--report", nargs="+", type=Path, metavar="FILE", help="render these results.json files")
    add(
        "--publish", type=_directory, metavar="DIR", help="also update a report for each suite here"
    )
    return parser


def _require_known(kind: str, names: list[str] | None, known: Iterable[str]) -> None:
    known = list(dict.fromkeys(known))
    for name in names or ():
        if not any(fnmatchcase(each, name) if kind == "case" else each == name for each in known):
            raise ValueError(f"unknown {kind} '{name}' (choose from {', '.join(known)})")


def _sources(args: argparse.Namespace) -> Sources:
    return Sources(args.data, args.fashion or _DEBIAN_FASHION)


def _select(args: argparse.Namespace) -> list[Entry]:
    """Apply the suite, case and contender filters."""
    _require_known("suite", args.suites, SUITES)
    entries = [
        Entry(name, case, case.contenders or SUITES[name].contenders)
        for name in dict.fromkeys(args.suites or DEFAULT_SUITES)
        for case in (
            SUITES[name].quick_cases if args.quick else SUITES[name].all_cases(_sources(args))
        )
    ]
    _require_known("case", args.case, (entry.case.name for entry in entries))
    entries = [e for e in entries if any(fnmatchcase(e.case.name, p) for p in args.case or "*")]
    _require_known("contender", args.contender, (n for entry in entries for n in entry.contenders))
    return [
        Entry(entry.suite, entry.case, names)
        for entry in entries
        if (names := tuple(n for n in entry.contenders if n in (args.contender or [n])))
    ]


def _command(args: argparse.Namespace) -> str:
    """Spell the command without this machine's paths."""
    words = [_PROGRAM, *args.suites]
    words += [f"--{name} DIR" for name in ("data", "fashion") if getattr(args, name)]
    words += ["--quick"] * args.quick
    for name in ("case", "contender", "repeats", "timeout"):
        if value := getattr(args, name):
            words.append(
                f"--{name} {shlex.join(value) if isinstance(value, list) else f'{value:g}'}"
            )
    return " ".join(words)


def _progress(record: Record) -> str:
    words = [f"  {record['contender']:<23}"]
    if started(record):
        words.append(f"{duration(record, 'fit_s'):>9}")
    styles = {"accuracy": ".4f", "log_loss": ".4f", "rmse": ".4g", "difference": ".1e"}
    styles |= {"kkt_violation": ".2e", "gap": ".1e", "tol": ".1e"}
    words += [f"{key} {record[key]:{style}}" for key, style in styles.items() if key in record]
    if record["status"] != "ok":
        words.append(f"{record['status']} ({record['note']})")
    return "  ".join(words)


def _measure(entries: list[Entry], args: argparse.Namespace) -> Record:
    """Run the races, saving as they go, so that an interrupted run can still be rendered."""
    settings = Settings(_sources(args), args.quick, args.repeats, args.timeout)
    run = {
        "command": _command(args),
        "date": datetime.date.today().isoformat(),
        "hardware": machine.hardware(),
        "versions": machine.versions(),
        "results": [],
    }
    for entry, records in races(entries, settings):
        print(f"{entry.suite}: {entry.case.name}", flush=True)
        first = len(run["results"])
        for record in records:
            print(_progress(record), flush=True)
            run["results"].append(record)
            write_json([run], args.output)
        comparisons = SUITES[entry.suite].comparisons
        ratios = ((each.title, ratio(each, run["results"][first:])) for each in comparisons)
        if found := [f"{title} {value}" for title, value in ratios if value]:
            print(f"  Ratios: {', '.join(found)}")
    return run


def main(argv: list[str] | None = None) -> int:
    """Run the command and return its exit status."""
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    try:
        if args.report and _command(args) != _PROGRAM:
            raise ValueError("--report runs nothing, and combines only with --output and --publish")
        if args.publish and args.quick:
            raise ValueError("--quick results are not for --publish")
        runs = [run for path in args.report or () for run in read_runs(path)]
        entries = _select(args)
        args.output.mkdir(parents=True, exist_ok=True)
    except ValueError as error:
        parser.error(str(error))
    except OSError as error:
        parser.error(f"cannot create {args.output}: {error.strerror}")
    try:
        runs = runs if args.report else [_measure(entries, args)]
        write_report(runs, args.output)
    except KeyboardInterrupt:
        print(f"Interrupted. Render what finished with --report {args.output / 'results.json'}")
        return 130
    print(f"Wrote {args.output / 'results.md'}")
    if args.publish:
        try:
            publish(runs, args.publish)
        except (ValueError, OSError) as error:
            parser.error(f"cannot publish: {error}")
    return 0
