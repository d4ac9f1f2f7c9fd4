"""Tables as people save them give the clean file's result, or a message that names the cause."""

import csv
import gzip
import json
import re
import unicodedata

import numpy as np
import pytest

from fastklr._tables import reader
from fastklr._tables.cells import number, proven_marks, simple_numbers
from tests.tables import QUICK, as_text, changed, customers, fail, run, succeed, with_column, write

ROWS = customers()
CLEAN = as_text(ROWS)
HEADER, BODY = CLEAN.split("\n", 1)
GROUPED = changed(ROWS, 1, lambda cell, _: f"{float(cell):,.2f}")
REMARKS = ['"open', '5"', '"fine" he said', "", '"', '"a" "b"', "plain", 'said "no"']
WITH_REMARKS = [[*ROWS[0][:3], "remark", "again", "churn"]] + [
    [*row[:3], remark, remark if remark == '"' else "", row[3]]
    for row, remark in zip(ROWS[1:], REMARKS * 10, strict=True)
]


def as_r_writes(separator, quote='"'):
    lines = [[f"{quote}{name}{quote}" for name in ROWS[0]]] + [
        [f"{quote}{n}{quote}", a, b, f'"{c}"', d] for n, (a, b, c, d) in enumerate(ROWS[1:], 1)
    ]
    return "".join(separator.join(cells) + "\n" for cells in lines)


def aligned_by_tabs(rows):
    padded = ([cell + "\t" * (4 - len(cell) // 4) for cell in row] for row in rows)
    return "".join("".join(row).rstrip() + "\n" for row in padded)


SAME_AS_CLEAN = {
    "tabs": as_text(ROWS, "\t"),
    "pipes": as_text(ROWS, "|"),
    "spaces": as_text(ROWS, " "),
    "semicolons": as_text(ROWS, ";"),
    "decimal commas": as_text(ROWS, ";").replace(".", ","),
    "decimal commas in quotes": as_text([[cell.replace(".", ",") for cell in row] for row in ROWS]),
    "thousands commas": as_text(GROUPED),
    "thousands points": as_text(GROUPED, ";").translate(str.maketrans(".,", ",.")),
    "thousands spaces": as_text(GROUPED, ";").translate(str.maketrans(".,", ",\u00a0")),
    "minus signs": CLEAN.replace("-", "\u2212"),
    "BOM and CRLF": "\ufeff" + as_text(ROWS, quoting=csv.QUOTE_ALL).replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r").rstrip(),
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "title": "Customers, 2024\n\n" + CLEAN,
    "padded title": "Customers,,,\n,,,\n" + CLEAN,
    "title that is the target's name": "churn\n" + CLEAN,
    "title and decimal commas": "Kunden, Stand Mai\n" + as_text(ROWS, ";").replace(".", ","),
    "remarks": "# Exported: 12:30\n# Source: a, b\n" + CLEAN + "# The end\n",
    "group names": "Body,Money,Place,\n" + CLEAN,
    "separator line": "sep=;\n" + as_text(ROWS, ";"),
    "repeated header": CLEAN.replace(",".join(ROWS[9]), HEADER + "\n" + ",".join(ROWS[9])),
    "repeated header with spaces": CLEAN + " " + HEADER.replace(",", " , ") + " \n",
    "R's row names": as_r_writes(" "),
    "R's row names and commas": as_r_writes(","),
    "R's row names without quotes": as_r_writes("\t", ""),
    "tabs that align": aligned_by_tabs(ROWS),
    "totals": CLEAN + "Total,9999,,\n",
    "row numbers": as_text(with_column(ROWS, "", int)),
    "ID column": as_text(with_column(ROWS, "customerId", lambda n: 7 * n)),
    "name column": as_text(with_column(ROWS, "name", lambda n: f"Person {n}")),
    "constant column": as_text(with_column(ROWS, "checked", lambda n: "x")),
    "header in words": "Weight Kg,INCOME,Region,Churn\n" + BODY,
    "letter case": CLEAN.replace("north", "North", 2).replace("yes", "YES", 1),
    "separate accents": CLEAN.replace("Î", unicodedata.normalize("NFD", "Î"), 3),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    data, model = write(folder / "data.csv", CLEAN), folder / "model"
    succeed("fit", data, "-o", model, *QUICK)
    return data, model, succeed("predict", model, data, "--proba").out


@pytest.fixture
def fit(tmp_path):
    """Return the report and the model's description, or with `fails` the error."""

    def fit(content, *options, fails=False):
        arguments = ("fit", write(tmp_path / "data.csv", content), "-o", tmp_path / "model")
        if fails:
            return fail(*arguments, *QUICK, *options)
        report = succeed(*arguments, *QUICK, *options).out
        return report, json.loads(succeed("info", tmp_path / "model", "--json").out)

    return fit


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_variant_gives_the_clean_result(variant, reference, tmp_path):
    clean, model, expected = reference
    data = write(tmp_path / "DATA.TXT", SAME_AS_CLEAN[variant])
    assert succeed("predict", model, data, "--proba").out == expected
    for target in ((), ("--target", "churn")):
        succeed("fit", data, "-o", tmp_path / "model", *QUICK, *target)
        assert succeed("predict", tmp_path / "model", clean, "--proba").out == expected


def with_cell(column, text):
    return as_text(changed(ROWS, column, lambda cell, n: text if n == 4 else cell))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (with_cell(1, "about 12"), "line 6, column 'income': 'about 12' is not a plain"),
        (with_cell(1, "12 kg"), "line 6, column 'income'"),
        (with_cell(1, "inf"), "line 6, column 'income'"),
        (with_cell(1, "10²"), "line 6, column 'income'"),
        (with_cell(1, "1e999"), "line 6, column 'income'"),
        (with_cell(1, "1_000"), "line 6, column 'income'"),
        (with_cell(1, "12,5"), "'12,5' is not a number with the decimal mark '.'"),
        (f"{HEADER}\nkg,EUR,-,yes\n{BODY}", "line 2, column 'weight_kg'"),
        (CLEAN + "1,2,3,north,yes\n", "line 82: the row has 5 cells"),
        (CLEAN + "1,2\n", "line 82: the row has 2 cells"),
        (CLEAN.replace(".", ","), "line 2: the row has 6 cells, but the header on line 1 has 4"),
        (CLEAN.replace(",yes", ',"yes', 1), "a cell in quotes does not end"),
        (CLEAN.replace("income", "region"), "2 columns named 'region'"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (b"PK\3\4" + bytes(50), "workbook"),
        (f'{HEADER}\n70,"1,250",north,yes\n80,900,south,no\n70,1,south,no', "1250 or 1.25"),
        ("a;b;c;d\n" + "".join(f"{n};{n + 1}.250;1;{n % 2}\n" for n in range(9)), "--decimal"),
    ],
    ids=range(20),
)
def test_faulty_file_is_refused_with_the_cause(content, cause, fit, reference, tmp_path):
    assert cause in fit(content, fails=True)
    assert not (tmp_path / "model").exists()
    if "1250" not in cause:  # the training file settles that one
        fail("predict", reference[1], tmp_path / "data.csv")


def test_options_settle_the_format(reference, tmp_path):
    _, model, expected = reference
    for content, *options in (
        (CLEAN.encode("utf-16"), "--encoding", "utf-16"),
        (CLEAN.encode("cp1252"), "--encoding", "cp1252"),
        (as_text(ROWS, ":"), "--separator", ":"),
        (HEADER + ",x\n" + CLEAN, "--header", 2),
        (BODY, "--no-header"),
        (as_text([row[:-1] for row in ROWS[1:]]), "--no-header"),
    ):
        data = write(tmp_path / "data", content)
        assert succeed("predict", model, data, "--proba", *options).out == expected
    assert "--no-header" in fail("predict", model, write(tmp_path / "data", BODY))


def test_file_without_a_header_loses_no_row(fit, reference, tmp_path):
    report, facts = fit(BODY)
    assert "The first row is data" in report
    assert (facts["training_rows"], facts["target"]) == (80, "4")
    for content in (BODY, [row[:-1] for row in ROWS[1:]]):
        data = write(tmp_path / "new.csv", content)
        assert succeed("predict", tmp_path / "model", data, "--proba").out == reference[2]


def test_rows_without_their_empty_last_cells(reference, tmp_path):
    rows = [
        [d, a, b if n % 3 else "", c if n % 3 == 1 else ""]
        for n, (a, b, c, d) in enumerate(ROWS[1:])
    ]
    text = as_text([["churn", *ROWS[0][:3]], *rows])
    whole = succeed("predict", reference[1], write(tmp_path / "whole", text), "--proba")
    data = write(tmp_path / "short", re.sub(",+\n", "\n", text))
    short = succeed("predict", reference[1], data, "--proba")
    assert short.out == whole.out
    assert "53 short rows" in short.err
    assert "line 82" in fail("predict", reference[1], write(data, data.read_text() + "The end\n"))
    spaced = as_text([*ROWS[:5], ROWS[5][1:], *ROWS[6:]], " ")  # Any of its cells may be absent.
    assert "line 6: the row has 3 cells" in fail("predict", reference[1], write(data, spaced))


def test_decimal_commas_are_not_row_names(fit):
    text = "x,label\n" + "".join(f"{n},{n % 7},{'ab'[n % 2]}\n" for n in range(30))
    assert "the row has 3 cells" in fit(text, fails=True)


@pytest.mark.parametrize("is_quoted", [False, True])
def test_quotes_in_tsv(is_quoted, reference, tmp_path):
    rows = WITH_REMARKS
    text = "".join("\t".join(row) + "\n" for row in rows)
    if is_quoted:
        rows = changed(rows, 3, lambda cell, n: cell + ["", "x\ty", "x\n\ny"][n % 3])
        text = as_text(rows, "\t")
    data = write(tmp_path / "data", text)
    result = succeed("predict", reference[1], data, "--proba", "--keep", "remark")
    assert [row[0] for row in result.rows] == [row[3] for row in rows]
    assert as_text([row[1:] for row in result.rows]) == reference[2]


@pytest.mark.parametrize("form", [">{}", "{}+", "< {}", "≥{}", "<={}"])
def test_open_ended_value_counts_as_its_bound(form, fit):
    rows = changed(ROWS, 1, lambda cell, n: cell if n % 5 else form.format(cell))
    assert fit(rows)[1]["columns"] == fit(ROWS)[1]["columns"]


@pytest.mark.parametrize("form", ["{}K", "{} k", "{}M", "${}m", "{}bn"])
def test_bare_number_beside_a_multiplier_is_refused(form, fit, reference, tmp_path):
    rows = changed(ROWS, 0, lambda cell, _: form.format(cell))
    assert "'500' is not" in fit(changed(rows, 0, lambda cell, n: cell if n else 500), fails=True)
    fit(rows)
    assert "multiplier" in fail("predict", tmp_path / "model", reference[0])


def test_sparse_file_with_spaces_after_its_colons(fit):
    text = "".join(f"{n % 2 + 1}  1: .{n}  2: -{n % 3}\n" for n in range(30))
    assert fit(text)[1]["classes"] == ["1", "2"]
    assert "several labels" in fit(text.replace("  1:", ",7 1:"), fails=True)


def test_quick_reading_of_numbers_agrees_with_float():
    random = np.random.default_rng(0)
    words = [
        "1",
        "-2.5e3",
        "",
        "",
        " 7 ",
        " ",
        "1 2",
        "3#",
        "4 5:6",
        "1\n2",
        "\n",
        "nan",
        ".5",
        "٣",
    ]
    for _ in range(500):
        cells = [words[n] for n in random.integers(len(words), size=random.integers(1, 4))]
        try:
            expected = [float(cell or "nan") for cell in cells]
        except ValueError:
            expected = None
        np.testing.assert_equal(simple_numbers(cells, "."), expected)


def test_last_row_named_total_is_kept_if_it_is_data(fit):
    rows = with_column(ROWS, "company", lambda n: "Total" if n == 79 else f"Firm {n}")
    assert fit(rows)[1]["training_rows"] == 80


def test_numbers_as_column_names(fit):
    body = as_text([[*row[:2], row[3]] for row in ROWS[1:]])
    assert fit("0,1,label\n" + body)[1]["training_rows"] == 80
    assert "--header 1 or --no-header" in fit("400,410,label\n" + body, fails=True)
    assert fit("400,410,label\n" + body, "--target", "label")[1]["training_rows"] == 80


def test_pieces_give_the_whole_files_result(reference, tmp_path, monkeypatch):
    rows = customers(193, seed=1)
    data = write(tmp_path / "data.csv", as_text(rows, ";").replace(".", ",") + "Total;1;;\n")
    whole = np.array(succeed("predict", reference[1], data, "--proba").rows[1:])
    monkeypatch.setattr(reader, "_CELLS_PER_PIECE", 1)
    pieces = np.array(succeed("predict", reference[1], data, "--proba").rows[1:])
    assert len(whole) == 193
    np.testing.assert_allclose(pieces[:, 1:].astype(float), whole[:, 1:].astype(float), atol=1e-4)


def test_one_doubtful_row_is_read_as_its_file_or_else_the_training_file_is(fit, tmp_path):
    fit(SAME_AS_CLEAN["thousands points"])

    def predict(row):
        header = HEADER.replace(",", ";") if ";" in row else HEADER
        data = write(tmp_path / "new.csv", f"{header}\n{row}\n")
        return succeed("predict", tmp_path / "model", data, "--proba").out

    assert predict("70;4.500;north;") == predict("70,4500,north,")
    assert predict("70,4.500,north,") == predict("70,4.5,north,") == predict("70.0;4.500;north;")


def test_formatted_numbers_are_read_exactly():
    random = np.random.default_rng(0)
    for value in random.normal(size=300) * 10.0 ** random.integers(-3, 9, 300):
        for decimals in (1, 2, 3, 4):
            for group, mark in (",.", ".,", " ,", "'.", ("", ","), ("", ".")):
                text = f"{value:,.{decimals}f}".translate({44: group, 46: mark})
                assert number(text, mark, "") == round(float(value), decimals)
                proven = proven_marks([text])
                assert proven == {mark} or (not proven and decimals == 3 and 0.9 < abs(value) < 1e3)


@pytest.mark.parametrize("unit", ["${}", "{} kg", "{}%", "{} €", "{} m²"])
def test_column_with_one_unit_is_numeric(unit, fit):
    _, facts = fit(changed(ROWS, 0, lambda cell, _: unit.format(cell)))
    assert facts["columns"][0]["centre"] == pytest.approx(np.mean([float(r[0]) for r in ROWS[1:]]))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda cell, n: f"{cell} {'kg' if n % 2 else 'lb'}",
        lambda cell, n: f"USD {cell}",
        lambda cell, n: f"({cell})",
        lambda cell, n: cell if n % 3 == 0 else "not weighed",
        lambda cell, n: "five" if n == 9 else str(n % 5),
    ],
)
def test_numbers_are_never_silently_text(spoil, fit):
    rows = changed(ROWS, 0, spoil)
    assert "column 'weight_kg'" in fit(rows, fails=True)
    assert "categories" in fit(rows, "--text", "weight_kg")[1]["columns"][0]
    assert len(fit(rows, "--ignore", "weight_kg")[1]["columns"]) == 2


def test_grades_are_text_and_the_report_says_so(fit):
    report, facts = fit(changed(ROWS, 0, lambda _, n: ["0", "1", "2", "3+"][n % 4]))
    assert "'3+' among numbers" in report
    assert sorted(facts["columns"][0]["categories"]) == ["0", "1", "2", "3+"]


def test_empty_cells_take_the_median_and_are_counted(fit):
    blanks = ["", " ", "NA", "n/a", "NaN", "?", "#DIV/0!"]
    report, facts = fit(changed(ROWS, 1, lambda cell, n: blanks[n] if n < 7 else cell))
    assert "Filled 7 empty cells" in report
    assert facts["columns"][1]["fill"] == np.median([float(row[1]) for row in ROWS[8:]])


def test_extreme_numbers_are_standardised(fit, reference):
    expected = json.loads(succeed("info", reference[1], "--json").out)["cross_validation"]
    for exponent in ("e300", "e-300"):
        _, facts = fit(changed(ROWS, 1, lambda cell, _, end=exponent: cell + end))
        assert facts["cross_validation"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "labels",
    [
        ("+1", "-1"),
        ("007", "7"),
        ("1.0", "2.0"),
        ("1.1", "1.10"),
        ("TRUE", "FALSE"),
        ("NA", "None"),
        ("a", "A"),
        ("+", "-"),
        ("12345678901234567890", "12345678901234567891"),
        ('a "b",  c', "雨\n天"),
    ],
)
def test_labels_stay_as_typed(labels, fit, reference, tmp_path):
    typed = dict(zip(("yes", "no"), labels, strict=True))
    fit(changed(ROWS, 3, lambda cell, _: typed[cell]))
    expected = [[typed[row[0]]] for row in succeed("predict", reference[1], reference[0]).rows[1:]]
    assert succeed("predict", tmp_path / "model", reference[0]).rows[1:] == expected
    scores = succeed("evaluate", tmp_path / "model", tmp_path / "data.csv", "--json").out
    assert json.loads(scores)["accuracy"] > 0.85


def test_rare_and_missing_labels(fit):
    report, facts = fit(changed(ROWS, 3, lambda cell, n: {0: "", 1: "?", 2: "maybe"}.get(n, cell)))
    assert "2 rows without a label" in report
    assert "have the label 'maybe'" in report
    assert (facts["training_rows"], facts["classes"]) == (78, ["maybe", "no", "yes"])


def test_unfit_targets_are_refused(fit):
    assert "continuous" in fit(ROWS, "--target", "income", "--model", "klr", fails=True)
    rounded = changed(customers(400), 0, lambda cell, _: str(round(float(cell))))
    assert "continuous" in fit(rounded, "--target", "weight_kg", "--balanced", fails=True)
    assert "names or IDs" in fit(changed(ROWS, 3, lambda _, n: f"x{n}"), fails=True)
    assert "only one class" in fit(changed(ROWS, 3, lambda *_: "yes"), fails=True)
    assert "no column 'age'" in fit(ROWS, "--target", "age", fails=True)
    assert "no column to predict from" in fit(
        [["id", "y"]] + [[n, n % 2] for n in range(9)], fails=True
    )


def test_mangled_tables_give_a_result_or_one_line(reference, tmp_path):
    random = np.random.default_rng(0)
    scraps = ['"', ",", ";", "\t", "\n", "\r", " ", "\0", "#", ".", "-", "e9", ":", "NA", "\ufeff"]
    scraps += ["\n\n", ",,,", "sep=;\n", "Total", "1e400", "²", "٣", "$", "%", "churn", ""]
    for _ in range(150):
        text = "".join(CLEAN.splitlines(keepends=True)[random.integers(2) : random.integers(2, 14)])
        for _ in range(random.integers(1, 5)):
            at, scrap = random.integers(len(text) + 1), scraps[random.integers(len(scraps))]
            if random.random() < 0.2:
                text = text.replace(text[at : at + 1] or ",", scrap)
            else:
                text = text[:at] + scrap + text[at + random.integers(4) :]
        data = write(tmp_path / "data.csv", text)
        for arguments in (
            ("fit", data, "-o", tmp_path / "model", *QUICK),
            ("predict", tmp_path / "model", data),
            ("evaluate", reference[1], data),
        ):
            result = run(*arguments)
            assert "fault of fastklr" not in result.err, text
            assert result.status == 0 or result.err.count("\n") == 1, text
