import openpyxl
import pytest

from morgan.files.queries import read_query
from morgan.files.reading import read_training_table
from morgan.schema.table import Schema

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRAINING = "mass;T;share;region;y\n;°C;;;\n1,5 mg;20;0,1;EU;10%\n2,5 mg;30;0,5;NA;20%\n3,5 mg;40;0,9;EU;30%\n"


@pytest.fixture
def schema(tmp_path):
    (tmp_path / "t.csv").write_text(TRAINING, "utf-8")
    return Schema.fit(*read_training_table(tmp_path / "t.csv", None, ["y"], [], [], None)[:2])[0]


@pytest.fixture
def ask(tmp_path, schema):
    def ask(text):
        (tmp_path / "q.csv").write_text(text, "utf-8")
        return read_query(tmp_path / "q.csv", schema)

    return ask


def test_the_model_remembers_its_units(schema):
    assert schema.units == {"mass": "mg", "T": "°C", "y": "%"}
    assert schema.describe().loc["mass", "understood as"] == "number from 1.5 to 3.5, in mg"


@pytest.mark.parametrize(
    "text",
    [
        "mass,T,y\n1.250,25,<15\n",
        "mass;T;y\n1,250 mg;25;<15%\n",
        "New mixes\nmass,T,y\nmg,degC,%\n1.250,25,<15\n",
        "mass\tT\ty\n1,250\t25 ℃\t<15\n",
        "mass;T;y\n1.250;25;<15\n",
    ],
)
def test_a_query_may_be_clean_or_like_the_training_file(ask, text):
    assert ask(text).table.to_dict("list") == {"mass": ["1.250"], "T": ["25"], "y": ["<15"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mass\n2 g\n", "'mass' is in g, but the model was trained in mg"),
        ("mass,T\nmg,K\n2,300\n", "'T' is in K, but the model was trained in °C"),
        ("mass\n2\n2\n2 g\n", "line 4: '2 g'"),
        ("share\n45%\n", "in percent.*may be fractions"),
        ("mass,note\n#DIV/0!,a\n", "holds the error #DIV/0!"),
    ],
)
def test_two_units_are_never_mixed(ask, text, message):
    with pytest.raises(ValueError, match=message):
        ask(text)


def test_a_workbook_percentage_takes_the_scale_that_the_model_learnt(tmp_path, schema):
    book = openpyxl.Workbook()
    book.active.append(["share", "y"])
    book.active.append([0.25, 0.25])
    for cell in book.active[2]:
        cell.number_format = "0%"
    book.save(tmp_path / "q.xlsx")
    assert read_query(tmp_path / "q.xlsx", schema).table.to_dict("list") == {"share": ["0.25"], "y": ["25"]}


def test_na_is_a_label_if_the_model_knows_it(ask):
    query = ask("region,mass,note\nNA,NA,#REF!\nN/A,2,null\n")
    assert query.table[["region", "mass"]].fillna("").to_numpy().tolist() == [["NA", ""], ["", "2"]]
    assert query.given.to_numpy().tolist() == [["NA", "NA", "#REF!"], ["N/A", "2", "null"]]
