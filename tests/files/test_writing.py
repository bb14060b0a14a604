import codecs
import io
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from morgan import atomic
from morgan.files.writing import write_table


def test_labels_stay_text_in_spreadsheets(tmp_path):
    table = pd.DataFrame({"=A1": ["=1+1", "@x", "-2,5 °C"], "code": ["007", "1", "2"], "n": [-1.0, 2, 3]})
    write_table(table, text := io.StringIO())
    assert text.getvalue() == "'=A1,code,n\n'=1+1,007,-1.0\n'@x,1,2.0\n\"-2,5 °C\",2,3.0\n"
    write_table(table, tmp_path / "t.xlsx", ".xlsx")
    header, first = openpyxl.load_workbook(tmp_path / "t.xlsx").active[1:2]
    assert [(cell.value, cell.data_type) for cell in first] == [("=1+1", "s"), ("007", "s"), (-1, "n")]
    assert header[0].data_type == "s"


def test_xlsx_makes_numbers_only_of_text_that_stays_the_same(tmp_path):
    row = ["1E5", "1.10", "12345678901234567890", "#N/A", "0.30000000000000004", "12", "2.50", "1e-05"]
    write_table(pd.DataFrame([row], columns=list("abcdefgh")), tmp_path / "t.xlsx", ".xlsx", numeric=[6])
    assert list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)[1] == (*row[:4], 0.1 + 0.2, 12, 2.5, 1e-5)


@pytest.mark.parametrize(
    ("cell", "message"), [("a\vb", "control character"), ("x" * 40_000, "limit of 32,767")], ids=len
)
def test_text_that_xlsx_cannot_hold_is_refused(tmp_path, cell, message):
    with pytest.raises(ValueError, match=message):
        write_table(pd.DataFrame({"note": [cell]}), tmp_path / "t.xlsx", ".xlsx")


@pytest.mark.parametrize(("last", "mark"), [("um", b""), ("µm", codecs.BOM_UTF8)])
def test_only_a_file_that_is_not_ascii_gets_the_mark_that_excel_needs(tmp_path, last, mark):
    write_table((pd.DataFrame({"unit": [cell]}) for cell in ("mm", last)), tmp_path / "t.csv")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [mark + f"unit\nmm\n{last}\n".encode()]


def test_a_result_is_kept_if_its_file_was_locked_during_the_work(tmp_path, monkeypatch):
    def locked(*_):
        raise PermissionError(13, "Permission denied")

    (tmp_path / "t.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(OSError, match="The result is in .*t-.*csv"), atomic.replacing(tmp_path / "t.csv") as scratch:
        scratch.write_text("new")
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == ["new", "old"]
