import csv
import io
import json
import os

import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from grmp.data.reading import tables
from grmp.data.reading.lines import MAX_ROW_CHARACTERS
from grmp.data.reading.tables import read_table
from grmp.errors import InputError

ROWS = [["Rates rise, again", "x"], ["NA", "y"], ['a "big"\nwin', "x"], ["null", "y"], ["#1; it's | on", "x"]]
TEXTS = st.text(st.sampled_from([*"ab1 ,;|\t\n\"'\\#é中", "\u2028"]), max_size=12).map("w{}".format)
rewrites_one_file = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


CLEAN = as_csv([["text", "label"], *ROWS])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n" + CLEAN.replace(",y\n", ",y\n\n,\n  \n"),
        "Export of May\n\n" + CLEAN,
        "Export of May,\n,\n" + CLEAN,
        CLEAN.replace("text,label", " text , label "),
        CLEAN.replace("text,label", "text,label,").replace(",x\n", ",x,\n"),
        CLEAN.replace(",y\n", ",y\ntext,label\n", 1),
        "sep=;\n" + as_csv([["text", "label"], *ROWS], delimiter=";"),
        "Export, May 2024\n" + as_csv([["text", "label"], *ROWS], delimiter=";"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_rows(write, content):
    table = read_table(write(content))
    assert list(table.columns) == ["text", "label"]
    assert table.to_numpy().tolist() == ROWS


@rewrites_one_file
@given(
    texts=st.lists(TEXTS, min_size=4, max_size=12, unique=True),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "My export\n\n"]),
    header=st.booleans(),
)
def test_delimited_rows_come_back_exactly(write, texts, separator, quoting, title, header):
    # A quoted text with a tab on each of its lines is also rows of TSV without quoting.
    assume(separator != "\t" or not any("\t" in text and "\n" in text for text in texts))
    rows = [[text, "xy"[at % 2]] for at, text in enumerate(texts)]
    content = title + as_csv([["text", "label"]] * header + rows, delimiter=separator, quoting=quoting)
    assert read_table(write(content)).to_numpy().tolist() == rows


@rewrites_one_file
@given(rows=st.lists(st.fixed_dictionaries({"text": st.text(), "label": st.integers(-9, 2**60)}), min_size=1))
def test_json_lines_and_parquet_come_back_exactly(write, rows):
    expected = [row | {"label": str(row["label"])} for row in rows]
    lines = write("\n".join(json.dumps(row, ensure_ascii=False) for row in rows), "rows.jsonl")
    parquet = write(pd.DataFrame(rows, index=[7] * len(rows)).to_parquet(), "rows.PARQUET")
    assert read_table(lines).to_dict("records") == read_table(parquet).to_dict("records") == expected


@rewrites_one_file
@given(content=st.text(st.sampled_from('a1,;\t"\n {}:'), max_size=40), suffix=st.sampled_from(["csv", "jsonl"]))
def test_any_content_gives_strings_or_a_message(write, content, suffix):
    try:
        cells = read_table(write(content, f"rows.{suffix}")).to_numpy().ravel()
    except InputError as error:
        cells = [str(error)]
    assert {type(cell) for cell in cells} == {str}


def test_the_index_is_the_line_on_which_a_row_starts(write):
    table = read_table(write("Title\n\n" + CLEAN))
    assert list(table.index) == [4, 5, 6, 8, 9]
    assert table.attrs == {"header_row": 3, "title_rows": [1], "repeated_headers": 0, "spilled_rows": 0}


@pytest.mark.parametrize(
    ("content", "columns", "first"),
    [
        ("1.5,2,0\n2.5,3e-4,1\n", ["1", "2", "3"], ["1.5", "2", "0"]),
        ("1,5;2,1;0\n2,5;3,2;1\n", ["1", "2", "3"], ["1,5", "2,1", "0"]),
        ("a,b,y\n1.5,2,0\n2.5,3,1\n", ["a", "b", "y"], ["1.5", "2", "0"]),
        ("0,1,y\n1.5,2,0\n2.5,3,1\n", ["0", "1", "y"], ["1.5", "2", "0"]),
        (",a,y\n0,2,u\n1,3,v\n", ["1", "a", "y"], ["0", "2", "u"]),
        ("Hi, you;x\nBye, you;y\nSo, then;x\n", ["1", "2"], ["Hi, you", "x"]),
        ('text, label\n"a, b", x\nc, y\n', ["text", "label"], ["a, b", "x"]),
        ('text\tlabel\n"So it begins\tx\nand ends"\ty\n', ["text", "label"], ['"So it begins', "x"]),
    ],
)
def test_the_first_row_is_kept(write, content, columns, first):
    table = read_table(write(content))
    assert (list(table.columns), list(table.iloc[0])) == (columns, first)


def test_settings_override_what_would_be_found(write):
    path = write("May,2024\nq:r,s\n1:2\n")
    assert read_table(path, separator=":", header=2).to_dict("list") == {"q": ["1"], "r,s": ["2"]}
    assert len(read_table(write(CLEAN), header=False)) == len(ROWS) + 1
    assert list(read_table(write("1\t2\n3\t4\n"), separator="tab", header=True).index) == [2]
    assert read_table(write("a,b\ncafé,x\n".encode("utf-16")), encoding="utf-16").loc[2, "a"] == "café"


def test_known_names_find_the_header_below_a_title_as_wide_as_the_table(write):
    table = read_table(write("Export, May\n" + CLEAN), names=["Text", "Label"])
    assert table.to_numpy().tolist() == ROWS


def test_a_file_name_is_not_a_pattern(write):
    write("a,b\nother,x\n", "rows1.csv")
    assert read_table(write(CLEAN, "rows[1].csv")).to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\na,x\nb, c,y\nd,x\n", "row 3: 3 cells"),
        ("a.csv", "text,label,\na,x,\nb, c,y,\n", "row 3: 4 cells"),
        ("a.csv", "text,label\na,x\nb\nd,x\n", "row 3: 1 cells"),
        ("a.csv", "1,2\n3,4,5\n6,7,8\n9,1,2\n", "row 1: 2 cells"),
        ("a.csv", 'text,label\na,x\n"b,y\nc,x\n', "row 3: a quoted text"),
        ("a.csv", "NaN,one\n1,two\n2,three\n", "row 1: this may be a header or data"),
        ("a.csv", "where is my new card,rare\nhello,x\nbye,x\n", "row 1: this may be a header or data"),
        ("a.csv", b"text,label\n" + b"a,x\n" * 5000 + b"caf\xe9,y\n", "row 5002: not utf-8-sig text"),
        ("a.csv", "text,label\n".encode("utf-16-le"), "data.encoding"),
        ("a.csv", "text,label\n" + "a" * MAX_ROW_CHARACTERS + ",x\n", "row 2: longer than the limit"),
        ("a.csv", "a,a\nb,c\n", "more than one column called 'a'"),
        ("a.csv", "", "no rows"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.jsonl", '{"a": 1}\n\n{"a": \n', "row 3"),
        ("a.jsonl", '{"a": 1, "a": 2}', "row 1: a key appears twice"),
        ("a.jsonl", '{"a": "\\ud83d"}', "row 1"),
        ("a.json", '[{"a": 1}, 2]', "row 2: not an object"),
        ("a.parquet", "text,label\n", "not a readable Parquet file"),
        ("a.xlsx", "PK", "save it as CSV"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_unreadable_or_doubtful_is_refused_with_its_row(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write(content, name))


@pytest.mark.parametrize("setting", [{"separator": "ab"}, {"header": 0}, {"header": "yes"}, {"encoding": "x"}])
def test_bad_settings_are_named(write, setting):
    with pytest.raises(InputError, match=f"data.{next(iter(setting))}"):
        read_table(write(CLEAN), **setting)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="There is no file"):
            read_table(path)


def test_limits_are_checked_before_parsing(write, monkeypatch):
    sparse = write(b"\xff")
    os.truncate(sparse, tables.MAX_BYTES + 1)
    monkeypatch.setattr(tables, "MAX_ROWS", 3)
    for path in (
        sparse,
        write(b"\xff\n" * 4, "b.csv"),
        write(pd.DataFrame({"a": range(4)}).to_parquet(), "c.pq"),
    ):
        with pytest.raises(InputError, match="past the limit"):
            read_table(path)
