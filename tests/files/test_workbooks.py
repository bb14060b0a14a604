import zipfile

import openpyxl
import pytest

from morgan.files.reading import read_table
from morgan.schema import units

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CELLS = {"batch": ["a", "a", "b"], "x": ["1.404", "2.125", "3"], "y": ["0.07", "0.5", "1"]}


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    for row in [["batch", "x", "y"], ["a", 1.404, 0.07], ["a", 2.125, 0.5], ["b", 3, 1]]:
        book.active.append(row)
    return book


@pytest.fixture
def read(book, tmp_path):
    def read(**options):
        book.save(tmp_path / "t.xlsx")
        return read_table(tmp_path / "t.xlsx", **options)

    return read


def test_hidden_sheets_and_notes_are_skipped(book, read):
    book.copy_worksheet(book.active).sheet_state = "hidden"
    book.create_sheet("Empty")
    notes = book.create_sheet("Notes", 0)
    for row in [["About this assay"], ["Operator", "night shift"], ["Run", 4], ["Place", "bench 2"]]:
        notes.append(row)
    with pytest.warns(UserWarning, match="read the sheet 'Sheet' and skipped 'Notes', 'Sheet Copy'.$"):
        assert read().to_dict("list") == CELLS


def test_one_of_several_tables_must_be_named(book, read):
    book.copy_worksheet(book.active)["B4"] = 9
    with pytest.raises(ValueError, match="several sheets with tables .Sheet, Sheet Copy.*--sheet"):
        read()
    assert read(sheet="Sheet Copy").x.iloc[-1] == "9"
    with pytest.raises(ValueError, match="no sheet 'sheet 2'. The sheets are .'Sheet', 'Sheet Copy'"):
        read(sheet="sheet 2")


def test_merged_cells(book, read):
    sheet = book.active
    sheet.insert_rows(1)
    sheet.insert_rows(3)
    sheet["A1"], sheet["B3"] = "My assay", "mg"
    for block in ("A1:C1", "A2:A3", "A4:A5"):
        sheet.merge_cells(block)
    table = read()
    assert (table.to_dict("list"), units.of(table)) == (CELLS, {"x": "mg"})


def test_percentages_are_read_as_they_are_shown(book, read):
    for cell in book.active["C"]:
        cell.number_format = "0.0%"
    for cell in book.active["B"]:
        cell.number_format = '0.0"%"'
    table = read()
    assert (table.to_dict("list"), units.of(table)) == (CELLS | {"y": ["7", "50", "100"]}, {"y": "%"})


def test_text_may_group_thousands_but_a_stored_number_never_does(book, read):
    for row, text in enumerate(["0,07", "0,5", "1"], 2):
        book.active.cell(row, 3, text)
    assert read().to_dict("list") == CELLS
    book.active["B2"], book.active["B3"] = "1.404", "2.125"
    assert read().x.tolist() == ["1404", "2125", "3"]


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("C3", "=B3*2", "cell C3 is a formula with no stored value"),
        ("A3", "#DIV/0!", "cell A3, in column 'batch', holds the error #DIV/0!"),
        ("XFD900000", "x", "cell XFD900000 holds 'x'"),
    ],
)
def test_a_faulty_cell_is_named(book, read, place, value, message):
    book.active[place] = value
    with pytest.raises(ValueError, match=message):
        read()


@pytest.mark.parametrize(
    ("stored", "awaits_calculation", "expected"),
    [('"n"><f>1</f><v>0', False, "0"), ('"str"><f>1</f><v>', False, ""), ('"n"><f>1</f><v>0', True, None)],
)
def test_a_formula_is_read_by_its_stored_value(book, tmp_path, stored, awaits_calculation, expected):
    book.calculation.fullCalcOnLoad = awaits_calculation
    book.save(tmp_path / "plain.xlsx")
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as edited:
        for name in plain.namelist():
            edited.writestr(name, plain.read(name).replace(b'"n"><v>0.5', stored.encode()))
    if expected is None:
        with pytest.raises(ValueError, match="cell C3 is a formula with no stored value"):
            read_table(tmp_path / "t.xlsx")
    else:
        assert read_table(tmp_path / "t.xlsx").y.fillna("").tolist() == ["0.07", expected, "1"]


def test_a_far_blank_cell_costs_nothing(book, read):
    book.active["XFD1048576"] = " "
    assert read().to_dict("list") == CELLS
