"""Files as tools write them. The samples are written here after each tool's layout."""

import io
import re
import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import polylevel as pl

ROWS = np.random.default_rng(0).uniform(-9, 9, (8, 3)).round(4)


def lines(form, rows=ROWS):
    return "".join(form.format(*row, n=n) + "\n" for n, row in enumerate(rows, 1))


def savetxt(rows=ROWS, **options):
    np.savetxt(file := io.StringIO(), rows, **options)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(list(row))
    book.save(file := io.BytesIO())
    return file.getvalue()


def read(source, names=("a", "b", "f"), expected=(), **options):
    table = pl.read_table(source.encode() if isinstance(source, str) else source, expected=expected, **options)
    return np.column_stack([table.numbers(name) for name in names])


COMSOL = '% Model,fin.mph\n% Version,COMSOL 6.1.0.252\n% Date,"Mar 3 2026, 10:15"\n% Table,Table 1 - Global\n'
ANSYS = (
    "# \n# 3/3/2026 10:15:00\n# The parameters defined in the project are:\n"
    '# ,a - Width [mm],b - 5" pipe [mm],f - Stress [MPa]\n#\n# The next line names the columns.\nName,a,b,f\n'
)
CSV = "a,b,f\n" + lines("{},{},{}")
SHEET = [("a", "b", "f"), *ROWS]
FILES = {
    "savetxt": savetxt(header="a b f"),
    "savetxt, two lines and a footer": savetxt(header="Made by solver\na b f", footer="the end"),
    "savetxt with units": savetxt(header="a b f\nm kg N"),
    "savetxt with commas below blanks": savetxt(header="a b f", delimiter=","),
    "savetxt with blanks below commas": savetxt(header="a, b, f"),
    "savetxt with tabs below blanks": savetxt(header="a b f", delimiter="\t"),
    "savetxt with tabs": savetxt(header="a\tb\tf", delimiter="\t"),
    "savetxt, appended": savetxt(ROWS[:3], header="a b f") + savetxt(ROWS[3:], header="a  b  f"),
    "a mark with a cell of its own": "#,a,b,f\n" + lines("{},{},{}"),
    "a column called #": "#,a,b,f\n" + lines("{n},{},{},{}"),
    "runs labelled #1": "run,a,b,f\n" + lines("#{n},{},{},{}"),
    "a run commented out": CSV + "#1.5,2,3\n",
    "comments under the header": CSV.replace("\n", "\n# first batch, as planned, Monday\n", 1),
    "Dakota": "%eval_id interface          a          b          f \n" + lines("{n:<8} NO_ID {:>14} {:>10} {:>10} "),
    "Dakota, mark apart": "%  a b f\n" + lines("  {} {} {}"),
    "COMSOL": COMSOL + "% a,b,f\n" + lines("{},{},{}"),
    "ANSYS": ANSYS + lines("DP {n},{},{},{}", ROWS[:4]) + ANSYS + lines("DP {n},{},{},{}", ROWS[4:]),
    "OpenFOAM": "# Force coefficients\n# CofR : (0 0 0)\n#\n# a    \tb    \tf\n" + lines("{:<9}\t{}\t{}"),
    "tabs as padding": "a\t\tb\t\tf\n" + lines("{}\t{}\t{}"),
    "a rule and units": "a    b    f\n[m]  [kg]  [-]\n---  ---  ---\n" + lines("{} {} {}"),
    "units with a 1": "a,b,f\nm/s,1,kPa\n" + lines("{},{},{}"),
    "blanks and decimal commas": "a b f\n" + lines("{} {} {}").replace(".", ","),
    "negatives as in accounts": re.sub(r"-([\d.]+)", r"(\1)", CSV),
    "runs labelled #1, and one not": "run,a,b,f\n" + lines("#{n},{},{},{}", ROWS[:7]) + lines("ref,{},{},{}", ROWS[7:]),
    "paths and flags first": "folder,a,b,f\n"
    + lines("//server/{n},{},{},{}", ROWS[:4])
    + lines("!,{},{},{}", ROWS[4:]),
    "a column called # among blanks": "# a b f\n" + lines("{n} {} {} {}"),
    "a bar in a note": "a,b,f,tag\n" + lines("{},{},{},x|{n}"),
    "a table at the side": "a,b,f,,,\n" + lines("{},{},{},,Average,5", ROWS[:1]) + lines("{},{},{},,,", ROWS[1:]),
    "joined with byte-order marks": "".join("\ufeffa,b,f\n" + lines("{},{},{}", rows) for rows in (ROWS[:3], ROWS[3:])),
    "pandas' describe": pd.concat([frame := pd.DataFrame(ROWS, columns=[*"abf"]), frame.describe()]).to_csv(),
    "Markdown": "| a | b | f |\n|---|---|---|\n" + lines("| {} | {} | {} |"),
    "Excel's hint": "sep=;\n" + CSV.replace(",", ";"),
    "line breaks in cells": 'a,b,f,"long\nnote"\n' + lines('{},{},{},"one\ntwo"'),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "texts filled up with NULs": "run,a,b,f\n" + lines("DP {n}\0\0,{},{},{}"),
    "a footer": CSV + "\nExported by solver\n",
    "total": "run,a,b,f\n" + lines("{n},{},{},{}") + "Total,1,2,3\n",
    "average among labels": "run,a,b,f\n" + lines("DP {n},{},{},{}") + "Average,1,2,3\nStd dev,1,1,1\n",
    "total in a used column": CSV + "TOTAL:,,3\n",
    "total that pushes its numbers along": savetxt(header="a b f") + "Total 1 2 3\n",
    "total as a category": "kind,a,b,f\n" + lines("static,{},{},{}", ROWS[:4]) + lines("total,{},{},{}", ROWS[4:]),
    "workbook": workbook(runs=SHEET),
    "workbook with a title, a margin and a total": workbook(
        about=[("Wind tunnel",)],
        runs=[(), ("Runs of", 2026), (), *((None, *row) for row in SHEET), ("Total", 1, 2, 3)],
    ),
    "workbook with errors in a column that is not used": workbook(
        runs=[("ratio", *SHEET[0]), *((n % 3 or "#DIV/0!", *row) for n, row in enumerate(ROWS))]
    ),
    "workbook with text for numbers": workbook(
        runs=[SHEET[0], *((str(a).replace(".", ","), b, f) for a, b, f in ROWS)]
    ),
    "frame with a total": pd.DataFrame([*ROWS, [1, 2, 3]], [*range(8), "Total"], ["a", "b", "f"]),
    "polars": polars.DataFrame(ROWS, ["a", "b", "f"]),
    "genfromtxt": np.genfromtxt(io.StringIO(CSV), delimiter=",", names=True),
}


@pytest.mark.parametrize("expected", [(), ("a", "b", "f")], ids=["unaided", "names expected"])
@pytest.mark.parametrize("kind", FILES)
def test_what_tools_write_is_read(kind, expected):
    assert np.array_equal(read(FILES[kind], expected=expected), ROWS)


@pytest.mark.parametrize(
    "text",
    [
        COMSOL + '% Time (s),"T (K), probe",f\n' + lines("{},{},{}"),
        "% Model:   fin.mph\n% Time (s)     T (K), probe     f\n" + lines("{:<15}{:<17}{}"),
        "% Time (s) T (K), probe f\n" + lines("{:<11}{:<13}{}"),
        'Time (s) "T (K), probe" f\n' + lines("{} {} {}"),
    ],
)
def test_names_may_hold_spaces_and_commas(text):
    assert np.array_equal(read(text, ["Time (s)", "T (K), probe", "f"]), ROWS)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("names", [("T °C", "b", "f"), ("Länge", "µ", "coût €")])
def test_excels_encodings(encoding, names):
    text = "\t".join(names) + "\r\n" + lines("{}\t{}\t{}\r")
    assert np.array_equal(read(text.encode(encoding), names), ROWS)


def test_a_name_may_be_a_number():
    assert np.array_equal(read(CSV.replace("a,", "100,"), ["100", "b", "f"], expected=["100"]), ROWS)


def test_another_encoding_can_be_named():
    assert np.array_equal(
        read(CSV.replace("a", "Длина").encode("cp1251"), ["длина", "b", "f"], encoding="cp1251"), ROWS
    )


@pytest.mark.parametrize(
    "source",
    [savetxt().encode(), savetxt(header="inlet speed b f").encode(), ROWS, pd.DataFrame(ROWS), workbook(s=ROWS)],
)
def test_names_can_be_given(source):
    table = pl.read_table(source, names=["a", "b", "f"])
    assert np.array_equal(np.column_stack([table.numbers(name) for name in "abf"]), ROWS)
    with pytest.raises(ValueError, match="2 names for 3 columns"):
        pl.read_table(source, names=["a", "b"])


def test_given_names_never_overrule_a_header():
    for source, cause in [(CSV.encode(), "in another order"), (pd.read_csv(io.StringIO(CSV)), "names of their own")]:
        with pytest.raises(ValueError, match=cause):
            pl.read_table(source, names=["b", "a", "f"])
    with pytest.raises(ValueError, match="Row 1 counts the columns"):
        pl.read_table(pd.DataFrame(ROWS).to_csv(index=False).encode(), names=["a", "b", "f"])


@pytest.mark.parametrize("failed", ["#DIV/0!,2,3", "n/a,2,3", "failed,failed,failed"])
def test_a_first_run_that_failed_is_not_taken_for_a_header(failed):
    with pytest.raises(ValueError, match="Row 1, column 'a'"):
        pl.read_table((failed + "\n" + lines("{},{},{}")).encode(), names=["a", "b", "f"]).numbers("a")
    with pytest.raises(ValueError, match="Row 2, column 'a'"):
        read(CSV.replace("\n", f"\n{failed}\n", 1))


def test_the_fit_of_a_savetxt_file_has_the_right_mean_and_says_what_was_left_out(rng):
    y = rng.uniform(-1, 1, (40, 3))
    text = savetxt(np.column_stack([y, y.sum(axis=1), 10 + y[:, 0]]), header="a b c lift drag") + "Average 0 0 0 0 10"
    result = pl.fit_table(text.encode(), dict.fromkeys("abc", stats.uniform(-1, 2)), ["lift", "drag"])
    assert result.surrogate.mean == pytest.approx([0, 10]) and "Row 42, labelled 'Average', was left" in result.message


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (savetxt(header="inlet speed a b f"), "3 cells, and the header in row 1 has 5 names.*hold spaces"),
        (savetxt(header="ab f"), "has 2 names.*run together"),
        (savetxt(header="a b"), "do not line up"),
        ("a,b,T (K), probe,f\n" + lines("{0},{1},{2},{2}"), "4 cells, and the header in row 1 has 5 names"),
        ("a b f\n" + lines('"{n}" {} {} {}'), "do not line up"),
        ("a b f note\n1 2 3 4\n1 3 4\n5 6 7 8\n", "Row 3, column 'note' is empty, or an earlier one"),
        ("a,b,f,seconds\n1,2,3.25,4\n5,6,7.25,8\n1,2,3.", "Row 4, column 'seconds' is empty"),
        (CSV + "b,a,f\n1,2,3\n", "Row 10 is another header, with b, a, f in place of a, b, f"),
        (CSV + "x,y,z\n1,2,3\n", "Row 10 is another header"),
        (savetxt(header="a b f") + savetxt(header="a b g"), "Row 10 is another header"),
        (CSV + "#DIV/0!,2,3\n", "Row 10, column 'a' is '#DIV/0!'"),
        (CSV + "FAILED,FAILED,FAILED\n", "Row 10, column 'a' is 'FAILED'"),
        (CSV + "1_0,2,3\n", "Row 10, column 'a' is '1_0'"),
        ('a,b,f,note\n1,2,3,"\n4,5,6,ok\n7,8,9,"\n', "Row 2 opens a quotation"),
        ("run,a,b,f\n" + lines("DP {n},{},{},{}") + "max,1,2,3\n", "Row 10 is labelled 'max'"),
        (CSV + lines("{},{},{}", [ROWS.mean(axis=0).round(3)]), "Row 10 holds the mean"),
        ("run,a,b,f\n" + lines("{n},{},{},{}") + lines("Итого,{},{},{}", [ROWS.sum(axis=0)]), "Row 10 holds the sum"),
        (savetxt(header="a b f") + savetxt(header="columns: b a f"), "Row 10 is another header"),
        (savetxt(header="a b f") + savetxt(header="B_mm A_mm g"), "Row 10 is another header"),
        ("run,a,b,f\n" + lines("{n},{},{},{}") + "#9,1,2,3\n", "Row 10 begins with #"),
        ("run,a,b,f\nr0,FAILED,FAILED,FAILED\n" + lines("r{n},{},{},{}"), "Row 2, column 'a' is 'FAILED'"),
        ("run,a,b,f\n" + lines("DP {n},{},{},{}") + "Mean value,1,2,3\nσ,1,1,1\n", "Row 10 is labelled 'Mean value'"),
        (savetxt(), "no header.*names="),
        (pd.DataFrame({"a": [1.0], "b": [2.0], "f": [3 + 1j]}), "Row 0, column 'f' is the complex number"),
        (CSV + "1,2,3+1i\n", "Row 10, column 'f' is '3\\+1i', which is not a finite real number"),
        (pd.DataFrame({"a": pd.to_timedelta([1], "s"), "b": [2.0], "f": [3.0]}), "Row 0, column 'a'"),
        (workbook(runs=[*SHEET, (1, 2, "#DIV/0!")]), "Row 10, column 'f' is '#DIV/0!'"),
        (workbook(runs=[*SHEET, ("#DIV/0!", 2, 3)]), "Row 10, column 'a' is '#DIV/0!'"),
        (workbook(runs=[SHEET[0], (1, "#N/A", 3), *ROWS]), "Row 2, column 'b' is empty"),
        (CSV + "1" + "\0" * 512 + ",2,3\n", "neither text nor a workbook"),
        (CSV + "1,2,3.\0\0", "neither text nor a workbook"),
        (workbook(first=SHEET, second=SHEET), "'first', 'second' each hold a table.*sheet="),
        (workbook(runs=SHEET)[:-40], "workbook cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_ambiguous_or_faulty_is_named(source, cause):
    with pytest.raises(ValueError, match=cause):
        read(source, expected=("a", "b", "f"))


def test_the_sheet_is_found_by_its_names_or_given():
    book = workbook(meshes=[("h", "cells"), (0.1, 100)], runs=SHEET, old=[SHEET[0][::-1], (0, 0, 0)])
    assert np.array_equal(read(book, sheet="runs"), ROWS)
    assert np.array_equal(read(workbook(meshes=[("h", "cells"), (0.1, 100)], runs=SHEET), expected=["a"]), ROWS)
    with pytest.raises(ValueError, match=r"no sheet 'new'\. The sheets are 'meshes'"):
        read(book, sheet="new")


@pytest.mark.parametrize("is_honest", [True, False])
def test_a_workbook_that_unpacks_past_the_limit_is_refused_unread(is_honest, monkeypatch):
    monkeypatch.setattr("python_calamine.load_workbook", None)
    with zipfile.ZipFile(file := io.BytesIO(workbook(runs=SHEET)), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings2.xml", bytes(101 * 2**20))
    contents = file.getvalue()
    if not is_honest:
        contents = contents.replace(struct.pack("<I", 101 * 2**20), struct.pack("<I", 1000))
    with pytest.raises(ValueError, match="unpacks to 101 MB" if is_honest else "is damaged"):
        pl.read_table(contents)


def test_a_stray_cell_in_the_far_corner_is_refused():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(file := io.BytesIO())
    with pytest.raises(ValueError, match="limit"):
        pl.read_table(file.getvalue())


NAMES = ["a", "k2", "T", "lift", "inlet speed", "Länge", "T (°C)", "p, total", "x_1", "m", "50%", "Re"]


@st.composite
def files(draw):
    """The names, the numbers as they were written, the file, and whether anything in it is ambiguous."""

    def choose(*options):
        return draw(st.sampled_from(options))

    rng = np.random.default_rng(draw(st.integers(0, 2**30)))
    names = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=5, unique=True))
    values = rng.normal(size=(choose(1, 2, 6, 30), len(names))) * 10.0 ** rng.integers(-2, 5, len(names))
    forms = [choose("{:.0f}", "{:.2f}", "{:.3f}", "{:.6e}", "{:+.5E}", "{}") for _ in names]
    cells = [[form.format(value) for form, value in zip(forms, row, strict=True)] for row in values.tolist()]
    written = np.array(cells, dtype=float)

    separator, decimal, quotes = choose(",", ", ", ";", "\t", " ", "   ", "|"), choose(".", ".", ","), choose(0, 1, 1)
    rows = [names, *([cell.replace(".", decimal) for cell in row] for row in cells)]
    label = choose(None, "{}", "DP{}")
    if label:
        rows = [[label.format(n) if n else "run", *row] for n, row in enumerate(rows)]
    # Bare commas in both the names and the numbers can make a sound table of other numbers.
    quotes = quotes or (separator[0] == decimal and "p, total" in names)
    clashes = any(separator[0] in cell for row in rows for cell in row)
    rows = [[f'"{cell}"' if quotes and separator[0] in cell else cell for cell in row] for row in rows]
    header, *body = (separator.join(row) for row in rows)
    header = choose("", "", "# ", "#", "%", "% ") + header
    extra = choose(None, "", "# restarted", header)
    if extra is not None:
        body.insert(draw(st.integers(0, len(body))), extra)
    top = choose([], ["Wind tunnel runs", ""], ["% Model,fin.mph", "% Nodes,12"], ["# a title; of sorts, 2026"])
    text = choose("\n", "\r\n").join([*top, header, *body]) + choose("", "\n", "\n\n")
    is_ambiguous = (clashes and not quotes) or (decimal == "," and set(forms) <= {"{:.0f}", "{:.3f}"})
    return names, written, text.encode(choose("utf-8", "utf-8-sig", "utf-16", "cp1252")), is_ambiguous


@settings(max_examples=600)
@given(files(), st.booleans())
def test_any_dialect_gives_the_same_numbers_or_an_error(file, aided):
    names, written, contents, is_ambiguous = file
    for j, name in enumerate(names):
        try:
            column = read(contents, [name], expected=names * aided)[:, 0]
        except ValueError:
            assert is_ambiguous or not aided
        else:
            assert np.array_equal(column, written[:, j])


def test_a_first_row_that_may_be_a_run_is_not_dropped_silently():
    runs = b"1,2,3\n4,5,6\n7,8,10\n"
    table = pl.read_table(b"about 2,3,4\n" + runs, names=["a", "b", "f"])
    assert len(table) == 3 and "Row 1" in table.notes[0]
    assert not pl.read_table(b"x,y,z\n" + runs, names=["a", "b", "f"]).notes
