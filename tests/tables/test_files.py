import io

import openpyxl
import pandas as pd
import pytest

from morgan.tables.files import read_table, training_table
from morgan.tables.schema import Schema
from morgan.tables.writing import write_table

CLEAN = "dose,kind,mass\n1.5,None,3\n2.5,b,\n3.5,b,5\n"
CELLS = {"dose": ["1.5", "2.5", "3.5"], "kind": ["None", "b", "b"], "mass": ["3", "blank", "5"]}


def read(tmp_path, contents):
    (tmp_path / "t.csv").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", " , "),
        "\n" + CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("b,\n", "b,NA\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("3\n", "3,\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text).fillna("blank").to_dict("list") == CELLS


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "line 2: '1,5'.*decimal comma"),
        ("My assay\n" + CLEAN, "title"),
        ("My assay,,\n" + CLEAN, "title"),
        (CLEAN.partition("\n")[2], "no header"),
        (CLEAN.replace("dose", "µg").encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("kind", "dose"), "'dose' is a duplicate"),
        (CLEAN + CLEAN, "line 5 repeats the header"),
        (CLEAN.replace("2.5", "2.5x"), "'dose', line 3: '2.5x' is not a number"),
        (CLEAN + "4.5,b,1\n5.5,b,2\nTotal,,11\n", "line 7, 'Total', looks like a summary"),
        ("a,b,1.5\nc,d,2.5\n", "no header"),
        (CLEAN.replace("2.5", "2,5,0"), "line 3 is longer than the header.*decimal comma"),
        (CLEAN.replace("3.5", "3,5"), "names 3 of 4.*decimal comma"),
        ("", "empty"),
    ],
)
def test_ambiguous_files_name_the_cause(tmp_path, contents, message):
    with pytest.raises(ValueError, match=message):
        Schema.fit(read(tmp_path, contents))


def test_a_long_file_is_refused_and_never_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr("morgan.tables.limits.ROWS", 4)
    with pytest.raises(ValueError, match="limit of 4 rows"):
        read(tmp_path, CLEAN.replace("\n", "\n\n"))


def test_workbooks(tmp_path):
    path, table = tmp_path / "t.xlsx", pd.read_csv(io.StringIO(CLEAN), keep_default_na=False)
    table.to_excel(path, index=False)
    assert read_table(path).fillna("blank").to_dict("list") == CELLS
    with pd.ExcelWriter(path, mode="a") as writer:
        table.to_excel(writer, sheet_name="Repeat")
    with pytest.raises(ValueError, match="several sheets .Sheet1, Repeat"):
        read_table(path)


def test_a_misspelt_target_lists_near_names(tmp_path):
    with pytest.raises(ValueError, match="no column 'Mas'. Did you mean 'mass'"):
        training_table(read(tmp_path, CLEAN), ["Mas"], [], [], None)


def test_labels_stay_text_in_spreadsheets(tmp_path):
    table = pd.DataFrame({"=A1": ["=1+1", "@x", "-2.5"], "code": ["007", "1", "2"], "n": [-1.0, 2, 3]})
    write_table(table, text := io.StringIO())
    assert text.getvalue() == "'=A1,code,n\n'=1+1,007,-1.0\n'@x,1,2.0\n-2.5,2,3.0\n"
    write_table(table, tmp_path / "t.xlsx", ".xlsx")
    cells = [(cell.value, cell.data_type) for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active[2]]
    assert cells == [("=1+1", "s"), ("007", "s"), (-1, "n")]
