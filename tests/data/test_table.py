import gzip
import random
import unicodedata
from datetime import date, datetime
from itertools import chain

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from fastcluster_vn.data import read_table, values
from fastcluster_vn.data.values import ColumnReader

HEADER = "name,city,joined,age,spend,member\n"
BODY = (
    "An,Huế,2024-01-05,20,1217.5,true\n"
    "Bình,Vinh,2024-02-27,23,76.25,false\n"
    "Chi,Huế,2023-12-09,26,4463.75,true\n"
    "Dung,Vinh,2024-04-11,29,,false\n"
    "Em,Huế,2024-05-13,32,853.5,true\n"
)
CLEAN = HEADER + BODY
SEMICOLONS = CLEAN.replace(",", ";")
EXPECTED = pl.DataFrame(
    {
        "name": ["An", "Bình", "Chi", "Dung", "Em"],
        "city": ["Huế", "Vinh", "Huế", "Vinh", "Huế"],
        "joined": [
            *(date(2024, 1, 5), date(2024, 2, 27), date(2023, 12, 9)),
            *(date(2024, 4, 11), date(2024, 5, 13)),
        ],
        "age": [20, 23, 26, 29, 32],
        "spend": [1217.5, 76.25, 4463.75, None, 853.5],
        "member": [True, False, True, False, True],
    }
)


def dated(pattern):
    text = CLEAN
    for day in EXPECTED["joined"]:
        text = text.replace(day.isoformat(), day.strftime(pattern))
    return text


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return read


def assert_same(frame, expected=EXPECTED):
    assert frame.schema == expected.schema
    assert frame.rows() == expected.rows()


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "indented": CLEAN.replace(",,", ",NA,").replace(",", "  ").replace("\n", " \n  "),
    "padded": CLEAN.replace(",", " , "),
    "quoted after a space": CLEAN.replace(",Vinh", ', "Vinh"'),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "grouped": SEMICOLONS.replace(".", ",").replace("1217", "1.217").replace("4463", "4\xa0463"),
    "money": CLEAN.replace("1217.5", '"$1,217.50"').replace("76.25", "$76.25"),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\nB", "\rB").replace("\nD", "\r\nD"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "big-endian": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "accents apart": unicodedata.normalize("NFD", CLEAN),
    "letter case": CLEAN.replace("Chi,Huế", "Chi,HUẾ").replace("true", "TRUE"),
    "title": "Customers in 2024\n\n" + CLEAN,
    "title with commas": "Customers,,,,,\n,,,,,\n" + CLEAN,
    "details": "Exported,2024-06-01\nRows,5\n" + CLEAN,
    "units": HEADER + ",,,years,USD,\n" + BODY,
    "empty rows": CLEAN.replace("Chi", "\n,,,,,\n  \nChi") + ",,,,,\n\n",
    "empty column": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("Chi", HEADER + "Chi"),
    "totals": CLEAN + "Total,,,130,6611,\n",
    "remark": CLEAN + "\nSource: our shop\nMade in June\n",
    "missing word": CLEAN.replace("29,,", "29,?,"),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "dots": dated("%d.%m.%Y"),
    "month name": dated('"%B %d, %Y"'),
    "short month name": dated("%d-%b-%y"),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_result(read, name):
    assert_same(read(SAME[name]))


def test_other_formats(read, tmp_path):
    assert_same(read(gzip.compress(CLEAN.encode()), "table.CSV.GZ"))
    EXPECTED.write_parquet(tmp_path / "t.parquet")
    assert_same(read_table((tmp_path / "t.parquet").rename(tmp_path / "t [1].parquet")))
    np.save(tmp_path / "t.npy", np.array([[1.5, 2], [3, 4]]))
    assert read_table(tmp_path / "t.npy").rows() == [(1.5, 2), (3, 4)]


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet("People")
        sheet.write("B1", "A title")
        for at, row in enumerate([EXPECTED.columns, *EXPECTED.rows()]):
            sheet.write_row(at + 2, 1, row)
        sheet = book.add_worksheet("Small")
        sheet.write_column("A1", ["x", 1.234, 5.678])
        sheet.write_column("B1", ["y", "1,5", "2,25"])
        sheet.write_column("C1", ["z", 1.5e-12, 1])
    with pytest.raises(ValueError, match=r"--sheet.*People.*Small"):
        read_table(path)
    assert_same(read_table(path, sheet="People"))
    assert read_table(path, sheet=2).rows() == [(1.234, 1.5, 1.5e-12), (5.678, 2.25, 1)]


@pytest.mark.parametrize(
    ("content", "message", "option", "first_row"),
    [
        ("a;b\n1.234;x\n2.500;y\n", "row 2.*--decimal", {"decimal": ","}, (1234, "x")),
        ('a,b\n"1,234",x\n"2,500",y\n', "--decimal", {"decimal": ","}, (1.234, "x")),
        ("a,b\n01/02/2024,1\n", "--dates", {"dates": "day-first"}, (date(2024, 2, 1), 1)),
        (
            "a,b\n1,Köln\n".encode("cp1252"),
            "line 2.*--encoding",
            {"encoding": "cp1252"},
            (1, "Köln"),
        ),
        ("a,b\n1,x\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, (1, "x")),
        ("a,b\n1,x\n".encode("utf-32"), "--encoding", {"encoding": "utf-32"}, (1, "x")),
        ("x\n1,5\n2,25\n3,5\n", "--sep", {"sep": ";"}, (1.5,)),
        ("a,b\n1,1\n2,tbd\n3,4\n4,5\n", "row 3.*'tbd'.*--missing", {"missing": ["TBD"]}, (1, 1)),
        ("a,b\n1,1\n2,inf\n3,4\n4,5\n", "row 3.*infinite", {"text": ["B"]}, (1, "1")),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(
    read, content, message, option, first_row
):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **option).row(0) == first_row


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "empty"),
        (HEADER, "t.csv", "no rows"),
        (CLEAN.replace("Chi", "Chi, Jr"), "t.csv", "row 4 has more cells"),
        (CLEAN + BODY * 40 + "a,b,2024-01-01,1,2,true,7\n", "t.csv", "line 207 has more cells"),
        (CLEAN.replace("Chi", '"Chi'), "t.csv", "line 4 has a quote"),
        (CLEAN.replace("2023-12-09", "2023-02-30"), "t.csv", "row 4.*not a date"),
        (CLEAN.replace("76.25", '"76,25"'), "t.csv", "row 3.*not a number"),
        (CLEAN, "t.gz", "unpacked"),
        (CLEAN, "t.xlsx", "workbook"),
        (CLEAN, "t.parquet", "Parquet"),
        (CLEAN, "t.npy", "npy"),
    ],
    ids=range(11),
)
def test_a_damaged_file_is_refused_with_the_cause(read, content, name, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read(content, name)


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        ("1,2\n3,4\n5,7\n", ["column_1", "column_2"], [(1, 2), (3, 4), (5, 7)]),
        ("1,5;2,5\n3,1;4,25\n", ["column_1", "column_2"], [(1.5, 2.5), (3.1, 4.25)]),
        ("x,?,?\ny,1,2\nz,3,1\n", None, [("x", None, None), ("y", 1, 2), ("z", 3, 1)]),
        ("place,2019,2020\nx,5,3\ny,2,1\n", ["place", "2019", "2020"], [("x", 5, 3), ("y", 2, 1)]),
        (",a,a\n0,5,3\n1,2,1\n", ["column_1", "a", "a_2"], [(0, 5, 3), (1, 2, 1)]),
        ('"a" "b"\n"1" 5 3\n"2" 2 1\n', ["column_1", "a", "b"], [(1, 5, 3), (2, 2, 1)]),
        ("# a b\n5 3\n2 1\n", ["a", "b"], [(5, 3), (2, 1)]),
        ("a,b\nx,u\ny,v\n", ["a", "b"], [("x", "u"), ("y", "v")]),
        ("x,u\nx,v\ny,u\n", ["column_1", "column_2"], [("x", "u"), ("x", "v"), ("y", "u")]),
        ('a,b\n5" disk,1\n3" disk,2\n', None, [('5" disk', 1), ('3" disk', 2)]),
        ('a,b\n"x, y",1\n5" disk,2\nz,3\n', None, [("x, y", 1), ('5" disk', 2), ("z", 3)]),
        ('a,b\n"x",5"\n"y",3"\n', None, [("x", '5"'), ("y", '3"')]),
        ('a,b\n1,x\n2, "y, z"\n', None, [(1, "x"), (2, "y, z")]),
        ("x^2,b\n1,2\n4,3\n", ["x^2", "b"], [(1, 2), (4, 3)]),
        ("a,b\n1.25,x\n2.50-,y\n", None, [(1.25, "x"), (-2.5, "y")]),
        ("zip,v\n01234,1.2.10\n98765,1.3.11\n", None, [("01234", "1.2.10"), ("98765", "1.3.11")]),
        ("a;b\n1.234;0,5\n2.500;1,5\n", None, [(1234, 0.5), (2500, 1.5)]),
        (
            "a,b\naverage,2\ngood,2\naverage,2\n",
            None,
            [("average", 2), ("good", 2), ("average", 2)],
        ),
        ("a,b\nx,1\ny,2\nz,\nw,\n", None, [("x", 1), ("y", 2), ("z", None), ("w", None)]),
        ("^a$,*\n9007199254740993,(5)\n", ["^a$_", "*_"], [(9007199254740993, -5)]),
        (
            "t,n\n2024-03-01T07:30:00+07:00,1\n13/03/2024 1:05 PM,2\n",
            None,
            [(datetime(2024, 3, 1, 0, 30), 1), (datetime(2024, 3, 13, 13, 5), 2)],
        ),
    ],
)
def test_headers_and_values(read, content, columns, rows):
    frame = read(content)
    assert frame.rows() == rows
    assert columns in (None, frame.columns)


@pytest.mark.parametrize(
    ("typed", "cell"), [('5" disk', '5" disk'), ('"a, ""b"""', 'a, "b"'), ('"a\nb"', "a\nb")]
)
def test_a_quote_far_below_the_header(read, typed, cell):
    frame = read("a,b\n" + "x,1\n" * 30_000 + f"{typed},2\ny,3\n")
    assert frame.tail(3).rows() == [("x", 1), (cell, 2), ("y", 3)]


@pytest.mark.parametrize(
    ("content", "sep", "message"),
    [
        ('a,b,c\n"open,1,2\nz,"x" "y",5"\n', ",", "line 2 has a quote"),
        ("a b c\n1 2 3\n4  6\n7 8 9\n", "space", "row 3 lacks a cell"),
    ],
)
def test_cells_that_cannot_be_told_apart_are_refused(read, content, sep, message):
    with pytest.raises(ValueError, match=message):
        read(content, sep=sep)


def test_a_column_is_judged_from_all_its_rows(read):
    frame = read("a,b\n" + "1,x\n" * 30_000 + "1.6,y\n")
    assert frame["a"][-1] == 1.6


DECIMALS = "x,name,y\n" + "".join(f"{at}.25,n{at % 3},0.{at}1\n" for at in range(100))


@pytest.mark.parametrize("copies", [1, 300])  # a large file is mapped, and read on threads
@pytest.mark.parametrize(
    ("late", "rows"),
    [
        ("NA,n1,?\n", [(None, "n1", None)]),
        ("nan,n1,\n", [(None, "n1", None)]),
        ('"1,234.5",n1,(2)\n', [(1234.5, "n1", -2)]),
        ("\n,,\n1,N1,2\n\n", [(1, "n1", 2)]),
        ("x,name,y\n1,n1,2\r2,n2,3\n", [(1, "n1", 2), (2, "n2", 3)]),
        ('1,"a\nb",2,,\n', [(1, "a\nb", 2)]),
        ("\nMade in June\n", []),
    ],
)
def test_what_the_first_rows_suggest_is_checked_on_the_rest(read, copies, late, rows):
    text = DECIMALS + DECIMALS.partition("\n")[2] * (copies - 1)
    assert read(text + late).rows() == read(text).rows() + rows


@pytest.mark.parametrize("count", [60, 87_378, 87_379, 87_380])  # where the first piece ends
@pytest.mark.parametrize(
    ("late", "value"), [("012", "012"), (" 012", "012"), ("07", 7), ("1.6", 1.6), ("-", None)]
)
def test_whole_numbers_are_checked_to_the_last_row(read, count, late, value):
    assert read("size\n" + "12\n" * count + late, sep=";")["size"][-1] == value


def test_a_repeated_header_of_years(read):
    frame = read("2019,2020\n" + "5.5,3\n" * 60 + "2019,2020\n7,1\n")
    assert frame.columns == ["2019", "2020"] and frame["2019"].max() == 7


def test_totals_and_slips_below_decimals(read):
    assert_same(read(DECIMALS + "4975,Total,\n"), read(DECIMALS))
    for slip in ("inf", "tbd"):
        with pytest.raises(ValueError, match=f"row 103, column 'y': '{slip}'"):
            read(DECIMALS + f"\n1,n1,{slip}\n")


def test_plain_columns_are_read_as_any_others(monkeypatch):
    def outcome(cells):
        try:
            frame = ColumnReader(np.arange(len(cells)), ",").read(pl.DataFrame({"a": cells}))
        except ValueError as error:
            return str(error)
        return frame.schema, frame.rows()

    kinds = [
        *(["1", "25", "-3"], ["1.5", "2.0", "3e2"], ["1.0", "2.0"], ["1.234", "0.125"]),
        *(["red", "Huế", "A11"], ["2024-01-05", "2023-12-31"], ["true", "false"], [" a", " b"]),
        *(["2024-01-05 10:00:00"], ["2024-01-05T10:00:00Z"], ["11th", "1st-4th", "none"]),
    ]
    odd = ["", "NA", "-", "007", "+4", " 5", "nan", "inf", "RED", "red.", "1,5", "5đ", "24-1-5"]
    odd += [None, "9" * 20, "2024-02-30", "Jan 5 2024", "a\xa0b", ' "a"', *chain(*kinds)]
    rng, columns = random.Random(0), []
    for _ in range(150):
        columns.append(rng.choices(rng.choice(kinds), k=30))
        for _ in range(rng.randrange(3)):
            columns[-1].insert(rng.randrange(31), rng.choice(odd))
    found = list(map(outcome, columns))
    assert sum(bool(values.plain_reading(pl.Series(cells))) for cells in columns) > 50
    monkeypatch.setattr(values, "plain_reading", lambda text: None)
    for cells, result in zip(columns, found, strict=True):
        assert result == outcome(cells), cells


def test_grades_and_short_codes_stay_categories(read):
    frame = read("doors,gene\n" + "2,AA\n4,Aa\n5more,aa\n" * 5)
    assert frame.rows()[:3] == [("2", "AA"), ("4", "Aa"), ("5more", "aa")]


def test_only_the_columns_asked_for_are_judged(read):
    assert read(CLEAN.replace("76.25", "oops"), columns=["AGE"]).columns == ["age"]
    with pytest.raises(ValueError, match="Did you mean 'spend'"):
        read(CLEAN, columns=["spent"])


@pytest.mark.parametrize(
    ("name", "shape", "n_numeric", "n_missing"),
    [
        ("adult.data", (32561, 15), 6, 4262),
        ("bank.csv", (4521, 17), 7, 0),
        ("diamonds.csv", (53940, 10), 7, 0),
        ("german.data", (1000, 21), 8, 0),
        ("penguins.csv", (344, 8), 5, 19),
    ],
)
def test_public_tables(data_dir, name, shape, n_numeric, n_missing):
    frame = read_table(data_dir / "mixed" / name)
    assert frame.shape == shape
    assert sum(dtype.is_numeric() for dtype in frame.dtypes) == n_numeric
    assert sum(frame.null_count().row(0)) == n_missing
