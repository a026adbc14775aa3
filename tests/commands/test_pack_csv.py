"""CSV and TSV, against a plain reading, and in the forms in which people save them."""

import csv
import io
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from packing import assert_same, true_counts

ROWS = [
    ["size", "Größe", "kind", "weight", "score"],
    ["1.5", "10", "pear", "1250.25", "3"],
    ["-2.25", "NA", "apple, red", "980.5", "1"],
    ["0.125", "30", "pear", "NA", "2"],
    ["4.0", "40", "NA", "12000.75", "1"],
    ["5.5", "50", "Äpfel", "7.0", "3"],
]
CLEAN = {
    "x": np.array(
        [
            [1.5, 10, 1, 1250.25],
            [-2.25, np.nan, 0, 980.5],
            [0.125, 30, 1, np.nan],
            [4, 40, np.nan, 12000.75],
            [5.5, 50, 2, 7],
        ]
    ),
    "y": np.array([3, 1, 2, 1, 3]),
    "columns/x": ROWS[0][:4],
    "columns/y": ["score"],
    "categories/kind": ["apple, red", "pear", "Äpfel"],
}


def save(rows=ROWS, change=str, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(map(change, r) for r in rows)
    return text.getvalue()


def grouped(cell):
    return f"{float(cell):,}" if cell in ("1250.25", "12000.75") else cell


def german(cell):
    return grouped(cell).translate(str.maketrans(".,", ",.")) if "." in cell else cell


FORMS = {
    "clean": save(),
    "semicolons and decimal commas": save(change=german, delimiter=";", lineterminator="\r\n"),
    "quoted decimal commas": save(change=german),
    "thousands": save(change=grouped),
    "bars": save(delimiter="|"),
    "spaces": save(delimiter=" ").replace(" 1", "   1"),
    "all quoted, with a BOM": "\ufeff" + save(quoting=csv.QUOTE_ALL),
    "Excel's Unicode text": save(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "old Mac line ends": save(lineterminator="\r").rstrip(),
    "padding": save(delimiter=";").replace(";", " ; ").replace("-2", "\u22122"),
    "empty cells and rows": save([*ROWS[:3], [], [""] * 5, *ROWS[3:], [""] * 5]).replace("NA", ""),
    "closing separators": save([[*row, ""] for row in ROWS]),
    "titles": "Fruit, by the piece\n\nRows,5,,,\nof 2020,,,,\n" + save(),
    "group names": save([["shape", "shape", "other", "other", "other"], *ROWS]),
    "Excel's hint": "sep=;\n" + save(delimiter=";"),
    "remarks": "# made by a script\n# " + save() + "# the end\n",
    "code fence": f"```csv\n{save()}```\n",
    "no units": save([ROWS[0], ["-", "-", "", "-", "-"], *ROWS[1:]]),
    "accounting": save(change=grouped).replace("-2.25", "($2.25)").replace("0.125", "12.5%"),
    "euros": save(change=german, delimiter=";").replace("-2,25", "2,25-").replace("5,5", "5,5 €"),
    "pandas' row numbers": save(
        [n, *row] for n, row in zip(["", 7, 2, 0, 9, 4], ROWS, strict=True)
    ),
    "row numbers saved twice": save(
        [
            [*first, *row]
            for first, row in zip([("", "Unnamed: 0"), *enumerate(range(5))], ROWS, strict=True)
        ]
    ),
    "joined files": save(ROWS[:3]) + "\ufeff" + save(ROWS[:1] + ROWS[3:]),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_give_the_clean_result(pack, form):
    packed = pack(("a.csv", FORMS[form]), "--label", "score")
    assert_same(packed, CLEAN)
    has_commas = "decimal commas" in form or form == "euros"
    assert ("comma is taken as the decimal mark in: size, weight" in packed.notes) == has_commas


def test_ranks_agree_on_categories_and_counts(pack):
    packed = pack.shared(("a.csv", save()), "--label", "Score", ranks=5, chunk_bytes=20)
    assert_same(packed, CLEAN)
    assert "missing values, stored as NaN: Größe (1), kind (1), weight (1)" in packed.notes


def read_column(cells):
    try:
        return np.array([np.nan if cell == "NA" else float(cell) for cell in cells]), None
    except ValueError:
        names = sorted(set(cells) - {"NA"})
        return np.array([np.nan if cell == "NA" else names.index(cell) for cell in cells]), names


@pytest.mark.parametrize(
    ("name", "separator", "label", "free_text"),
    [
        ("csv/iris.csv", ";", None, []),
        ("csv/winequality-red.csv", ";", "quality", []),
        ("csv/penguins.csv", ",", "species", []),
        ("smiles/delaney-processed.csv", ",", "Polar Surface Area", ["Compound ID", "smiles"]),
    ],
)
def test_real_files(pack, real_data, name, separator, label, free_text):
    packed = pack.shared(real_data / name, *(["--label", label] if label else []), chunk_bytes=999)
    with open(real_data / name, newline="") as file:
        rows = list(csv.reader(file, delimiter=separator))
    assert len(rows) == true_counts(real_data, *name.split("/"))["lines_incl_any_header"]
    header = rows.pop(0) if label else [""] * len(rows[0])
    x = []
    for title, cells in zip(header, zip(*rows, strict=True), strict=True):
        if title in free_text:
            continue
        values, names = read_column(cells)
        assert packed.get(f"categories/{title}") == names
        if title == label:
            assert_array_equal(packed["y"], values)
        else:
            x.append(values)
    assert_array_equal(packed["x"], np.column_stack(x), strict=True)
    assert packed["columns/x"] == [title for title in header if title not in [label, *free_text]]
    assert ", ".join(free_text) in packed.notes


@pytest.mark.parametrize(
    ("text", "options", "x"),
    [
        ("1,5;2\n3,25;4\n", [], [[1.5, 2], [3.25, 4]]),
        ("Measured\n1,2,3\n4,5,6\n", [], [[1, 2, 3], [4, 5, 6]]),
        ("110,150,400\n9,8,7\n500,610,630\n", [], [[110, 150, 400], [9, 8, 7], [500, 610, 630]]),
        ("value\n1\n\n2\n", [], [[1], [2]]),
        (",0,1\n0,5.5,6\n1,7,8\n", [], [[5.5, 6], [7, 8]]),
        ('"a" "b" "c"\n"1" 2 3 4\n"2" 5 6 7\n', ["--drop", "c"], [[2, 3], [5, 6]]),
        ("u,v\na,b\nb,b\n", [], [[0, 0], [1, 0]]),
        ("a,b\nb,b\n", [], [[0, 0], [1, 0]]),
        ("a;b\n1.234;2\n", ["--decimal", "comma"], [[1234, 2]]),
        ("2019,2020\n1.5,2\n", ["--header", "yes"], [[1.5, 2]]),
        ("0,1\n1,1\n0,1\n", ["--header", "yes"], [[1, 1], [0, 1]]),
        ("# of today\n# a b c\n1 2 3\n4 5 6\n7 8 9\n", ["--drop", "b"], [[1, 3], [4, 6], [7, 9]]),
        ("# a b\n1 2\n3 4\n", ["--header", "yes"], [[1, 2], [3, 4]]),
        ("# of today\na b\n1 2\n3 4\n", ["--drop", "a"], [[2], [4]]),
        ("a,b\nm,kg\n1,2\nTotal,2\n", ["--skip-lines", "2,4"], [[1, 2]]),
        (",a\n0.5,1\n1.5,2\n", [], [[0.5, 1], [1.5, 2]]),
        ("id,2019,2020\n7,1,2\n", [], [[7, 1, 2]]),
        (
            "a,b\n1,-999\nunknown,3\n2,4\n",
            ["--missing", "unknown", "--missing=-999"],
            [[1, np.nan], [np.nan, 3], [2, 4]],
        ),
        (f"a,b\n{2**53 + 1},{2**60}\n", ["--round", "a"], [[2**53, 2**60]]),
        ("a,b\nCo,1\nCO,2\n", ["--category", "a"], [[1, 1], [0, 2]]),
        ("a,b\nか,1\nが,2\n", [], [[0, 1], [1, 2]]),
        ("a,b\n10,1\n9,2\n", ["--category", "a"], [[0, 1], [1, 2]]),
        ('a\tb\n5" disk\t1\n"so" be it\t2\n', [], [[1, 1], [0, 2]]),
        ("a,b\nNone,1\nLow,None\n", [], [[1, 1], [0, np.nan]]),
        ("a,b\nNa,1\nNan,Null\nna,2\n", [], [[0, 1], [1, np.nan], [np.nan, 2]]),
        ("a,Na\nK,1\nK,2\n", [], [[0, 1], [0, 2]]),
        ("a,b\nNA,1\nDE,2\n,3\n", ["--category", "a"], [[1, 1], [0, 2], [np.nan, 3]]),
    ],
)
def test_layouts(pack, text, options, x):
    assert_array_equal(pack(("a.csv", text), *options)["x"], np.array(x, float), strict=True)


def test_free_text_mixed_columns_and_several_labels(pack):
    rows = [["remark", "doors", "id", "kind", "ticket"]] + [
        [
            f'line\n"{i}",\n{i}',
            ["2", "4", "5more"][i % 3],
            str(2**60 + i),
            ["a", "b", ""][i % 3],
            f"PC {i}" if i % 4 == 0 else str(i),
        ]
        for i in range(3000)
    ]
    source, labels = ("a.csv", save(rows)), ["--label", -2, "--label", "id"]
    pack.refuses(source, *labels, saying="'5more' in 'doors' is not a number.*--category")
    packed = pack.shared(source, *labels, "--category", "doors", chunk_bytes=777)
    assert packed["x"].tolist() == [[i % 3] for i in range(3000)]
    assert packed["y"].tolist() == [[[0, 1, -1][i % 3], 2**60 + i] for i in range(3000)]
    assert packed["has_y"].tolist() == [i % 3 < 2 for i in range(3000)]
    assert packed["categories/doors"] == ["2", "4", "5more"]
    for note in "names it: remark, ticket", "kind (1000, as -1 and marked by has_y)":
        assert note in packed.notes


@pytest.mark.parametrize(("low", "high"), [("elm", "oak"), ("no", "yes")])
def test_a_missing_code_in_y_has_a_flag(pack, shardeal, low, high):
    source = "a.csv", f"a,b\n1,{high}\n2,NA\n3,{low}\n4,{high}\n"
    packed = pack.shared(source, "--label", "b", chunk_bytes=5)
    assert packed["y"].tolist() == [1, -1, 0, 1]
    assert_array_equal(packed["has_y"], [True, False, True, True], strict=True)
    y = json.loads(shardeal("statistics", pack.output, "--json").stdout)["fields"]["y"]
    assert (y["missing"], y["min"]) == (1, 0)


def test_a_missing_number_in_y_is_nan_and_needs_no_flag(pack):
    packed = pack(("a.csv", "a,b\n1,-1\n2,\n"), "--label", "b")
    assert_array_equal(packed["y"], [-1, np.nan], strict=True)
    assert "has_y" not in packed


@pytest.mark.parametrize(("option", "words"), [("header", "yes or no"), ("totals", "keep or drop")])
def test_a_word_that_an_option_does_not_know_is_refused(pack, option, words):
    saying = f"--{option} takes {words}, not 'maybe'"
    pack.refuses(("a.csv", save()), f"--{option}", "maybe", saying=saying, status=2)


SALES = "shop;n;price;share\nx;1;1,5;0,2\nx;2;2,5;0,4\n{}y;4;3,5;0,6\n{}"


@pytest.mark.parametrize(
    ("middle", "end"),
    [
        ("", "Total;7;7,5;0,4\n"),
        ("", ";;;\nSUM:;7\n"),
        ("x Total;3;4;\n", "y Total;4;3,5;\nGrand Total;7;7,5;\n"),
    ],
)
def test_totals_that_add_up_are_left_out(pack, middle, end):
    packed = pack.shared(("a.csv", SALES.format(middle, end)), chunk_bytes=9)
    assert_same(packed, pack(("a.csv", SALES.format("", ""))))
    assert "totals (" in packed.notes


@pytest.mark.parametrize("label", ["Total", "Average"])
def test_the_user_settles_totals_that_do_not_add_up(pack, label):
    source = "a.csv", SALES.format("", f"{label};2;2,5;0,4\n")
    pack.refuses(source, saying=f"a.csv:5: the row '{label}' could be data.* --totals keep")
    assert pack(source, "--totals", "keep")["categories/shop"] == [label, "x", "y"]
    assert_same(pack(source, "--totals", "drop"), pack(("a.csv", SALES.format("", ""))))


def test_an_average_that_recurs_is_a_category(pack):
    assert len(pack(("a.csv", SALES.format("", "Average;2;2,5;0,4\n" * 2)))["x"]) == 5


def test_several_files_must_share_their_header(pack):
    second = pack.write("b.csv", save(ROWS[:1] + ROWS[3:]))
    assert_same(pack(("a.csv", save(ROWS[:3])), second, "--label", "score"), CLEAN)
    pack.refuses(("a.csv", save(row[::-1] for row in ROWS)), second, saying="b.csv:1: expected the")


def test_another_encoding(pack):
    packed = pack(("a.csv", "цена,вид\n1,да\n".encode("cp1251")), "--encoding", "cp1251")
    assert packed["categories/вид"] == ["да"]


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("a;b\n1.234;2\n", "a.csv:2: '1.234' in 'a' is ambiguous.*--decimal"),
        ("a;b\n1.5;2\n2.5;2\n1,5;2\n", "a.csv:4: '1,5' in 'a' doesn't suit"),
        ("value\n1,5\n2,5\n", "a.csv:1: this row could be a title, a header or data"),
        ("2019,2020\n1.5,2\n", "a.csv:1: these numbers could be the columns' names"),
        ("land,1990,2000,2005\nA,5e6,6e6,7e6\nB,3,2,1\n", "a.csv:1: these numbers could be"),
        ("sample;400,5;401,0;401,5\nA;0,2;0,1;0,3\n", "a.csv:1: these numbers could be"),
        ("a,b\nm,kg\n1,2\n3,4\n", "a.csv:2: this row and one above it both look like the header"),
        (save().replace("4.0", "4.O"), "a.csv:5: '4.O' in 'size' is not a number"),
        ("a,b\nr,<0.5\n" + "r,1.5\n" * 4, "a.csv:2: '<0.5' in 'b' is not a number"),
        ("a,b\n" + "1,31\n2,unknown\n" * 9, "a.csv:3: 'unknown' in 'b' .* --missing"),
        ("1.5,low,3\n2,1,4\n3,2,1\n", "a.csv:1: this row could be the columns' names, or data"),
        (f"a,b\n{2**53 + 1},1\n", "a.csv:2: .* in 'a' has more digits than float64 .* --round"),
        (f"a,b\n1,{2**64 + 1}\n", "a.csv:2: .* in 'b' has more digits than float64"),
        ("a,b\n1,>50K\n2,>50K.\n", "'>50K' and '>50K.' in 'b' could be one category"),
        ("a,b\n1,René\n2,rene\n", "'René' and 'rene' in 'b' could be one .* --category"),
        ("a,b\n1,Oslo\n2,\uff2fslo\n", "in 'b' could be one category"),
        (save() + "1,2\n", "a.csv:7: the row has 2 cells, and the table 5"),
        (save() + '1,2,"pear,4,5\n1,2,pear,4,5\n', "a quote that opens on line 7 is not closed"),
        (save(ROWS[:1]), "a.csv holds no samples"),
        ("," * 300_000 + "\n", "a.csv:1: the row is past the limit of 262144 columns"),
    ],
    ids=lambda value: value[:20],
)
def test_ambiguities_and_faults_are_named(pack, text, saying):
    pack.refuses(("a.csv", text), saying=saying)


def test_an_unknown_label_lists_the_columns(pack):
    saying = "no column 'label'; its columns are: size, Größe, kind"
    pack.refuses(("a.csv", save()), "--label", "label", saying=saying, status=2)
