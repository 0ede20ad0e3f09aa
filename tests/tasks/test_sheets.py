import bz2
import csv
import gzip
import lzma
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

from metaopt import Notice, OwnPairs, Problem, Table, UserError, load_model
from metaopt.tasks.columns import ColumnOptions, Encoder, Survey
from metaopt.tasks.sheets import delimited, read_sheet, write_sheet
from tests.searching import quietly

CLEAN = "size,colour,kind\n1.5,red,a\n,none,b\n1200.25,dark red,a\n-3,,b\n"
MATRIX = [[1.5, 2], [np.nan, 1], [1200.25, 0], [-3, np.nan]]
ARFF = """% A comment
@RELATION things
@attribute size real
@attribute 'colour' {'dark red', none, red}
@attribute kind\t{a,b}
@DATA
1.5, red, a % another
?,none,b
1200.25,"dark red",a

-3,?,b
"""
FORMS = {
    "clean.csv": CLEAN,
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs.txt": CLEAN.replace(",", "\t"),
    "spaces.csv": CLEAN.replace(",", ", "),
    "german.csv": "sep=;\nsize;colour;kind\n1,5;red;a\n?;none;b\n1.200,25;dark red;a\n−3;NA;b\n",
    "thousands.csv": CLEAN.replace("1200.25", '"$1,200.25"'),
    "accounts.csv": CLEAN.replace("-3", "(3)").replace("dark red", "dark\u00a0red"),
    "title.csv": "Things, all of them\n\n" + CLEAN,
    "padded.csv": ("Things,,\n,,\n" + CLEAN + ",,\n").replace("\n", ",\n"),
    "joined.csv": CLEAN.replace("-3", "size,colour,kind\n-3"),
    "weka.arff": ARFF,
    "unquoted.arff": ARFF.replace("'dark red'", "dark red").replace('"', ""),
    "comment.csv": "# made by us, in May, with care\n# size, colour, kind\n" + CLEAN,
    "rupees.csv": CLEAN.replace("1.5", "₹1.5"),
}


def saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


def matrix_of(source, decimal=None, nominal=()):
    sheet = read_sheet(source, decimal)
    survey = Survey.of(sheet, {"kind": "the label"}, ColumnOptions(nominal=nominal))
    return Encoder.of(sheet, survey.used).encode(sheet)


@pytest.fixture(autouse=True, params=["small", "as if large"])
def _either_way_of_reading(request, monkeypatch):
    """Arrow reads and converts large tables, and must agree with the code for small ones."""
    if request.param != "small":
        monkeypatch.setattr(delimited, "_LARGE", 0)
        monkeypatch.setattr("metaopt.tasks.sheets.sheet._MANY_ROWS", 0)


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.filterwarnings("error")
def test_every_form_reads_as_the_clean_one(tmp_path, name):
    np.testing.assert_array_equal(matrix_of(saved(tmp_path, name, FORMS[name])), MATRIX)


@pytest.mark.parametrize("name", ["german.csv", "weka.arff"])
@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".XZ", lzma), (".bz2", bz2)])
def test_a_compressed_table_reads_as_the_clean_one(tmp_path, name, suffix, codec):
    (path := tmp_path / (name + suffix)).write_bytes(codec.compress(FORMS[name].encode()))
    np.testing.assert_array_equal(matrix_of(path), MATRIX)


def test_frames_parquet_and_several_files_read_the_same(tmp_path):
    frame = pd.read_csv(saved(tmp_path, "clean.csv", CLEAN))
    frame.to_parquet(tmp_path / "things.parquet")
    frame[:2].to_csv(tmp_path / "part1.csv", index=False)
    frame[2:].iloc[:, ::-1].to_csv(tmp_path / "part2.csv", index=False, sep=";")
    for source in (frame, tmp_path / "things.parquet", str(tmp_path / "part*.csv")):
        np.testing.assert_array_equal(matrix_of(source), MATRIX)
    frame.to_csv(tmp_path / "part3.csv", index=False, sep=";", decimal=",")
    with pytest.raises(UserError, match="another decimal mark"):
        read_sheet(tmp_path / "part*.csv")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("short.csv", CLEAN + "1,red\n", "line 6: has 2 cells"),
        ("long.csv", CLEAN + "1,5,red,a\n", "line 6: has 4 cells"),
        ("quote.csv", CLEAN + '1,"red,a\n', "line 6: a quotation mark"),
        ("twice.csv", CLEAN.replace("colour", "size"), "2 columns are called 'size'"),
        ("doubt.csv", "size;kind\n1,234;a\n2;b\n", "line 2: the mark in '1,234'"),
        ("empty.csv", "", "holds no table"),
        ("book.xlsx", "PK", "workbook"),
        ("rows.jsonl", "{}", "Save it as CSV or Parquet"),
        ("damaged.parquet", "PAR1", "Parquet"),
        ("long.arff", ARFF + "1,red,a,b\n", "line 12: has 4 values"),
        ("value.arff", ARFF + "1,blue,a\n", "line 12: 'blue'"),
        ("sparse.arff", ARFF + "{3 1}\n", "line 12: is no sparse row"),
        ("odd.arff", ARFF + "{0 1, 2}\n", "line 12: is no sparse row"),
        ("weight.arff", ARFF + "1,red,a,{-1}\n", "line 12: its weight"),
        ("comma.arff", ARFF + "'1,234',red,a\n", "line 12: .*1,234.* does not fit"),
        ("bag.arff", "@relation r\n@attribute bag relational\n", "line 2: .*a type: numeric"),
        ("split.csv", "size,n,kind\n1,5,7,a\n1,25,8,b\n", "line 2: has 4 cells"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, name, text, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        matrix_of(saved(tmp_path, name, text))


def test_the_decimal_mark_can_be_given(tmp_path):
    path = saved(tmp_path, "doubt.csv", "size;kind\n1,234;a\n2;b\n")
    assert [matrix_of(path, mark)[0, 0] for mark in ",."] == [1.234, 1234]


def test_a_missing_header_is_noticed(tmp_path):
    with pytest.warns(Notice, match="Add a header"):
        read_sheet(saved(tmp_path, "bare.csv", "1,2,0.5\n1,3,0.25\n"))


def test_an_index_and_a_footnote_are_left_out(tmp_path):
    text = pd.read_csv(saved(tmp_path, "clean.csv", CLEAN)).to_csv() + "Source: us\n"
    with pytest.warns(Notice) as notices:
        np.testing.assert_array_equal(matrix_of(saved(tmp_path, "index.csv", text)), MATRIX)
    assert len(notices) == 1


@pytest.mark.parametrize("name", ["clean.csv", "tabs.txt", "weka.arff"])
def test_odd_text_comes_back_as_it_was_and_is_no_formula(tmp_path, name):
    texts = ["=SUM(A1)", 'it\'s, "so"', "Zoë\\", "-", "50%"]
    sheet = read_sheet(saved(tmp_path, name, FORMS[name]))
    path = write_sheet(sheet.tag_format(pd.DataFrame({"n": -1, "text": texts})), tmp_path / "out")
    assert read_sheet(path).frame["text"].tolist() == texts
    assert "'=SUM" in path.read_text()


def test_the_uci_tables_read_as_scipy_reads_them(shared):
    from scipy.io.arff import loadarff

    for path in sorted((shared / "corpora/uci").glob("*.arff")):
        (data, _), ours = loadarff(path), read_sheet(path).frame
        for name in data.dtype.names:
            if data[name].dtype.kind == "f":
                np.testing.assert_array_equal(ours[name], data[name])
            else:
                cells = ours[name].astype(object).fillna("?").tolist()
                assert cells == [cell.decode() for cell in data[name]]


GOLD = "item,cluster\nr1,ann\nr2,ann\nr3,bob\nr4,cy\n"
NUMBERED = "item,cluster\n1,1\n2,1\n3,2\n4,3\n"


@pytest.mark.parametrize(
    ("clean", "units"),
    [
        (GOLD, "id,name"),
        (GOLD.replace("r", "").replace("cluste", "cluster"), "-,-"),
        ("item,cluster\na,x\nb,x\nc,y\nd,z\n", "(id),[name]"),
        (NUMBERED, "no.,m2"),
        (CLEAN, "cm,-,-"),
    ],
)
def test_units_under_the_header_are_left_out(tmp_path, clean, units):
    path = saved(tmp_path, "units.csv", clean.replace("\n", f"\n{units}\n", 1))
    expected = read_sheet(saved(tmp_path, "clean.csv", clean)).frame.to_numpy().tolist()
    with pytest.warns(Notice, match="line 2: was taken for units"):
        assert read_sheet(path).frame.to_numpy().tolist() == expected
    with pytest.warns(Notice, match="row 0: was taken for units"):
        assert len(read_sheet(pd.read_csv(path))) == len(expected)


def test_totals_are_left_out(tmp_path):
    with pytest.warns(Notice, match="line 6: was taken for a row of totals"):
        assert len(read_sheet(saved(tmp_path, "total.csv", NUMBERED + "Total,7\n"))) == 4


@pytest.mark.parametrize(
    "text",
    [
        GOLD.replace("r1", "root"),
        GOLD.replace("r1,ann", "r1,-"),
        GOLD + "total,ann\n",
        "word,cluster\napple,1\npear,1\nfig,2\nplum,2\n",
        "x1,x2\n0.5,1\n0.25,2\n1.5,3\n2.5,4\n",
        "item\nr1\nr2\n",
    ],
)
@pytest.mark.filterwarnings("error")
def test_odd_rows_of_data_stay(tmp_path, text):
    assert len(read_sheet(saved(tmp_path, "odd.csv", text))) == text.count("\n") - 1


@pytest.mark.parametrize("text", [GOLD.partition("\n")[2], "r1,r2,0.9\nr3,r4,0.1\n"])
def test_a_missing_header_is_noticed_above_text_too(tmp_path, text):
    with pytest.warns(Notice, match="Add a header"):
        read_sheet(saved(tmp_path, "bare.csv", text))


def test_excels_unicode_text_reads_as_the_clean_file(tmp_path):
    text = CLEAN.replace(",", "\t").replace(".", ",").replace("\n", "\r\n")
    (tmp_path / "excel.txt").write_bytes(text.encode("utf-16"))
    np.testing.assert_array_equal(matrix_of(tmp_path / "excel.txt"), MATRIX)


def test_a_value_has_one_name_whichever_program_wrote_it():
    cells = [1, 1.0, "1.0", "1,0", b"1", b"?", "01", "1.10"]
    codes, names = read_sheet(pd.DataFrame({"n": cells})).factorize("n")
    assert names == ["01", "1", "1.10"] and codes.tolist() == [1, 1, 1, 1, 1, -1, 0, 2]


@pytest.mark.parametrize("typed", ["Red", "red.", "ｒｅｄ"])
def test_two_spellings_of_a_value_are_named(tmp_path, typed):
    with pytest.warns(Notice, match="count as different values of 'colour'"):
        matrix_of(saved(tmp_path, "typed.csv", CLEAN + f"1,{typed},a\n"))


def test_parquet_gives_only_the_named_levels_of_an_index_as_columns(tmp_path):
    frame = pd.read_csv(saved(tmp_path, "clean.csv", CLEAN))
    for indexed in (frame.set_index("kind", drop=False), frame.set_index("kind", append=True)):
        indexed.to_parquet(path := tmp_path / "things.parquet")
        if indexed.index.nlevels > 1 and int(version("pyarrow").partition(".")[0]) < 23:
            with pytest.raises(UserError, match="Save it again"):  # it cannot read its own file
                matrix_of(path)
        else:
            np.testing.assert_array_equal(matrix_of(path), MATRIX)


def test_a_folder_as_spark_saves_it_is_one_table(tmp_path):
    frame = pd.read_csv(saved(tmp_path, "clean.csv", CLEAN))
    (folder := tmp_path / "things.parquet").mkdir()
    (folder / "_SUCCESS").touch()
    for part in (0, 2):
        frame[part : part + 2].to_parquet(folder / f"part-{part}.parquet")
    np.testing.assert_array_equal(matrix_of(folder), MATRIX)


@pytest.mark.filterwarnings("error")
def test_rows_between_two_bare_quotation_marks_get_a_warning(tmp_path):
    text = 'n\tword\tkind\n1\t"\ta\n2\tso\tb\n3\t"\ta\n4\the\tb\n'
    with pytest.warns(Notice, match="line 2: a quotation mark makes the next 2 line"):
        read_sheet(saved(tmp_path, "words.tsv", text))
    assert len(read_sheet(saved(tmp_path, "mended.tsv", text.replace('"', '""""')))) == 4
    assert len(read_sheet(saved(tmp_path, "long.csv", CLEAN + '1,"red,\nnearly",a\n'))) == 5


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_a_late_decimal_comma_is_not_taken_for_thousands(tmp_path, delimiter):
    frame = pd.DataFrame({"size": ["5"] * 1500 + ["76,125"], "kind": "a"})
    frame.to_csv(path := tmp_path / "late.csv", sep=delimiter, index=False)
    for source, place in ((path, "line 1502"), (frame, "row 1500")):
        with pytest.raises(UserError, match=f"{place}: the mark in '76,125'.*Set decimal"):
            matrix_of(source)
        assert matrix_of(source, ",")[-1, 0] == 76.125
    assert matrix_of(frame.assign(other=["1"] * 1500 + ["0,5"]))[-1].tolist() == [76.125, 0.5]


@pytest.mark.parametrize(("text", "other"), [("76,125", "1.2"), ("76.125", "1,2")])
@pytest.mark.filterwarnings("error")
def test_a_mark_is_dropped_as_thousands_only_with_a_warning(tmp_path, text, other):
    path = saved(tmp_path, "mixed.csv", f"size;version;kind\n{text};{other};a\n2;1;b\n")
    with pytest.warns(Notice, match=f"line 2: the mark in '{text}' was taken to separate thous"):
        assert matrix_of(path)[0].tolist() == [76125, 1.2]
    assert matrix_of(path, text[2])[0].tolist() == [76.125, 1.2]


@pytest.mark.parametrize("first", ["# of visits", "#", "#visits", "# x"])
@pytest.mark.filterwarnings("error")
def test_a_header_may_start_with_a_hash(tmp_path, first):
    text = "# a comment, with, commas\n" + CLEAN.replace("size", first)
    assert read_sheet(saved(tmp_path, "hash.csv", text)).columns == [first, "colour", "kind"]


@pytest.mark.parametrize("delimiter", " \t,;")
@pytest.mark.parametrize("corner", [[], ['""']])
@pytest.mark.parametrize("width", [2, 3])
def test_the_row_names_of_r_are_left_out(tmp_path, delimiter, corner, width):
    rows = [['"1"', "1.5", '"a"', '"dark red"'], ['"2"', "NA", '"b"', '"red"']]
    rows.append(['"3"', "1e+05", '"a"', '"red"'])
    lines = [corner + ['"size"', '"kind"', '"colour"'][:width], *(r[: width + 1] for r in rows)]
    path = saved(tmp_path, "r.txt", "\n".join(map(delimiter.join, lines)))
    np.testing.assert_array_equal(matrix_of(path)[:, 0], [1.5, np.nan, 1e5])


def test_a_title_is_no_header_above_row_names(tmp_path):
    path = saved(tmp_path, "title.csv", "Things, all of them\n" + CLEAN.replace(",none", "7,none"))
    assert read_sheet(path).columns == ["size", "colour", "kind"]


@pytest.mark.filterwarnings("ignore:.*alone tells")
def test_the_encoding_and_the_missing_values_stay_with_a_model(tmp_path):
    text = "city;x;class\r\n" + "Zürich;-999;NA\r\nKöln;7,5;EU\r\n" * 6
    (path := tmp_path / "excel.csv").write_bytes(text.encode("cp1252"))
    with pytest.raises(UserError, match=r'line 2: the byte 0xFC.*encoding = "cp1252"'):
        Table(path)
    with pytest.raises(UserError, match="unknown encoding 'windoze'"):
        Table(path, encoding="windoze")
    task = Table(path, encoding="cp1252", missing=["-999"])
    assert task.columns[0].values == ("Köln", "Zürich")
    quietly(Problem(task, "c45"), "default").model.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    for source in (path, saved(tmp_path, "marked.csv", "\ufeff" + text)):
        assert model.resolve(source)["class"].tolist() == ["NA", "EU"] * 6
        assert model.evaluate(source)["accuracy"]["score"] == 1


def test_a_number_can_stand_for_missing(tmp_path):
    path = saved(tmp_path, "codes.csv", "size,kind\n-999,a\n1.5,b\n")
    for source in (path, pd.read_csv(path)):
        numbers, _ = read_sheet(source, missing=["-999"]).numbers("size")
        np.testing.assert_array_equal(numbers, [np.nan, 1.5])


def test_pairs_take_an_encoding_and_missing_values(tmp_path):
    (pairs := tmp_path / "pairs.csv").write_bytes("a,b,x\né,è,1\né,ü,0\n".encode("cp1252"))
    (gold := tmp_path / "gold.csv").write_bytes("item,cluster\né,NA\nè,NA\nü,EU\n".encode("cp1252"))
    with pytest.raises(UserError, match="If 'NA' is a value, set missing"):
        OwnPairs(pairs, gold, encoding="cp1252")
    assert OwnPairs(pairs, gold, encoding="cp1252", missing=[]).positive_share == 0.5


def test_a_long_cell_is_read(tmp_path):
    text = CLEAN.replace("none", '"' + "1  " * 500_000 + 'x"')
    assert len(matrix_of(saved(tmp_path, "long.csv", text))) == 4


def test_commas_in_money_separate_thousands():
    assert matrix_of(pd.DataFrame({"paid": ["$2,800 ", "$250"]})).tolist() == [[2800], [250]]


def test_a_row_knows_its_line_after_cells_of_several_lines(tmp_path):
    sheet = read_sheet(saved(tmp_path, "a.csv", 'Title\nn,note,k\n1,"a\nb\nc",x\n2,d,y\n'))
    assert sheet.frame.index.tolist() == [3, 6] and sheet.frame.note.iloc[0] == "a\nb\nc"


def test_the_folders_of_a_partitioned_table_are_columns(tmp_path):
    frame = pd.DataFrame({"area": ["a b/c", "a b/c", "west"], "year": [1, 2, 2], "x": [0.5, 1, 2]})
    frame.to_parquet(folder := tmp_path / "run=1" / "sales", partition_cols=["area", "year"])
    assert read_sheet(folder).columns == ["x", "area", "year"]
    assert read_sheet(folder).frame.area.tolist() == frame.area.tolist()
    assert read_sheet(folder / "area=west", expected=["area"]).frame.area.tolist() == ["west"]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_every_formula_in_a_response_is_guarded(tmp_path, dtype):
    formulas = [
        "-A1+B1",
        "+1+1",
        "-2+3",
        "=1",
        "@SUM(A1)",
        "\t=A1",
        "\r=A1",
        " =A1",
        "＝A1",
        "- A1",
    ]
    harmless = ["-3", "+1.5e3", "-1,5", "-5%", "-", "+", "a-b", "a\r=A1"]
    frame = pd.DataFrame({"self": formulas + harmless, "=name": -1}).astype({"self": dtype})
    with write_sheet(frame, tmp_path / "response").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    expected = [f"'{text}" for text in formulas] + harmless
    assert rows == [[text.replace("\r", "\n"), "-1"] for text in expected]
    assert header == ["self", "'=name"]
