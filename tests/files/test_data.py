"""Tables of data as people save them."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import write

from sheetsolve import SheetsolveError
from sheetsolve.cli.main import main
from sheetsolve.files.data import read_data

CLEAN = {"Age": [1.5, 2.0, 1234.5], "Weight": [3.25, -4.0, 0.125]}


def saved(folder, text, name="data.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder / name


def columns(data, names=CLEAN):
    return {name: data.column(name).values() for name in names}


@pytest.mark.parametrize(
    "text",
    [
        "Age,Weight\n1.5,3.25\n2,-4\n1234.5,0.125\n",
        "\ufeffAge,Weight\r\n1.5,3.25\r\n2,-4\r\n1234.5,0.125",
        "Age,Weight\r1.5,3.25\r2,-4\r1234.5,0.125\r",
        "Age;Weight\n1,5;3,25\n2;-4\n1.234,5;0,125\n",
        "Age;Weight\n1,5;3,25\n2;−4\n1\xa0234,5;0,125\n",
        "sep=;\nAge;Weight\n1.5;3.25\n2;-4\n1234.5;0.125\n",
        "Age\tWeight\n1,5\t3,25\n2\t-4\n1234,5\t0,125\n",
        'Age,Weight\n"1,5","3,25"\n2,-4\n"1234,5","0,125"\n',
        'Age,Weight\n$1.50,325%\n$2.00,(4)\n"$1,234.50",12.5%\n',
        " AGE , weight \n 1.5 , 3.25\n\n,\n2, -4\n1234.5, 0.125\n\n",
        "Babies, spring\n\nAge,Weight\n1.5,3.25\n2,-4\n1234.5,0.125\nSource: clinic\n",
        "Report,\nYear,2024\n,\nAge,Weight\n1.5,3.25\n2,-4\n1234.5,0.125\n",
        ",Age,Weight\n0,1.5,3.25\n1,2,-4\n2,1234.5,0.125\n",
        "Age,Weight\n1.5,3.25\nAge,Weight\n2,-4\n1234.5,0.125\n",
        "Id,Age,Weight\na,1.5,3.25\nSubtotal,1.5,3.25\nb,2,-4\nc,1234.5,0.125\nTotal,1238,-0.6\n",
    ],
)
def test_a_text_file_gives_the_clean_values(tmp_path, text):
    assert columns(read_data(saved(tmp_path, text))) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("padding", [0, 50_000], ids=["short", "accents only at the end"])
def test_the_encodings_that_excel_saves(tmp_path, encoding, padding):
    text = "Town\tPrice\r\n" + "Bonn\t1,5\r\n" * padding + "Köln – Süd\t1\xa0234,5 €\r\n"
    data = read_data(saved(tmp_path, text.encode(encoding)))
    assert [data.column(name).values()[-1] for name in ("Town", "Price")] == ["Köln – Süd", 1234.5]
    assert any("--encoding" in notice for notice in data.notices) == (encoding == "cp1252")


def test_an_encoding_can_be_named_wherever_a_csv_is_read(tmp_path, capsys):
    def run(*words, encoding="cp1251"):
        main([*map(str, words), "--encoding", encoding, "--dry-run", "--json"])
        return json.loads(capsys.readouterr().out)

    old = saved(tmp_path, "Год,y\n1,2\n2,4\n3,6\n4,8\n".encode("cp1251"))
    new = saved(tmp_path, "Год\n10\n".encode("cp1251"), "new.csv")
    fit = ["regress", old, "--y", "y", "--x", "Год", "--predict", new]
    assert run(*fit)["predictions"][0]["inputs"] == {"Год": 10}
    assert "it is not utf-8 text" in run(*fit, encoding="utf-8")["message"]
    assert "no encoding named 'russian'" in run(*fit, encoding="russian")["message"]
    cases = saved(tmp_path, "name,A1\nЗима,2\n".encode("cp1251"), "cases.csv")
    sweep = ["sweep", write(tmp_path, {"A1": 1}), "--scenarios", cases, "--no-solve", "--watch=A1"]
    assert run(*sweep)["points"][0]["name"] == "Зима"


def test_a_sheet_gives_the_clean_values(tmp_path):
    cells = {
        "A1": "Read me",
        "Data!B1": "Babies",
        "Data!C3": [["age ", "WEIGHT"], [1.5, "=13/4"], [None, None], ["2", -4], [1234.5, 0.125]],
        "Data!G4": "checked",
    }
    data = read_data(write(tmp_path, cells), known=["Age"])
    assert columns(data) == CLEAN
    assert data.place(data.column("Weight"), 1) == "Data!D6"


def test_two_sheets_that_would_do_need_a_choice(tmp_path):
    table = [["Age"], [1], [2]]
    path = write(tmp_path, {"A1": "Read me", "One!A1": table, "Two!A1": table})
    with pytest.raises(SheetsolveError, match="'One', 'Two'"):
        read_data(path, known=["Age"])
    assert read_data(path, "two").sheet == "Two"


def test_missing_values_and_texts(tmp_path):
    text = "x,Region,Day\n1,NA,2024-01-01\nNA,EU,\n,,2024-01-03\n#N/A,EU,01/02/2024\n"
    assert columns(read_data(saved(tmp_path, text)), ["x", "Region", "Day"]) == {
        "x": [1, None, None, None],
        "Region": ["NA", "EU", None, "EU"],
        "Day": [45292, None, 45294, "01/02/2024"],
    }


@pytest.mark.parametrize(
    ("foot", "count"),
    [(",15,20", 5), ("Summe,15,20", 5), ("Average,3,4", 5), ("Average,7,4", 6), ("f,15,21", 6)],
)
def test_a_last_row_is_a_total_only_if_its_numbers_say_so(tmp_path, foot, count):
    text = "Id,x,y\na,1,2\nb,2,3\nc,3,4\nd,4,5\ne,5,6\n" + foot
    data = read_data(saved(tmp_path, text))
    assert (len(data), len(data.column("x").numbers)) == (count, count)
    assert bool(data.notices) == (count == 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Age;Weight\n1.234;3\n2.500;4\n", "row 2 of column 'Age' has a number like 1,234"),
        ("Age,Weight\n1,5,3,25\n2,4\n3,4\n", "row 2 has more values"),
        ("Age,Weight\n1,2\n2024_01,4\n", "row 3 of column 'Age' holds the text '2024_01'"),
        ("Age,Weight\n1,2\ninf,4\n", "holds the text 'inf'"),
        ('Age,Weight\n2.5,2\n"1,5",4\n', "holds the text '1,5'"),
        ('Age,Weight\n1,"2\n3,4\n', "Check its quotes"),
        ("Age,Age\n1,2\n", "columns 1 and 2 are both named"),
        ("Years,Weight\n1,2\n", "The columns are 'Years', 'Weight'"),
        ("1,2\n3,4\n", "no names"),
        ("", "no table"),
        ("Age,体重\n1,2\n、,3\n".encode("shift_jis"), "--encoding"),
    ],
)
def test_what_is_in_doubt_is_refused(tmp_path, text, message):
    with pytest.raises(SheetsolveError, match=message) as caught:
        data = read_data(saved(tmp_path, text))
        data.numbers(data.column("Age"))
    assert caught.value.file.endswith("data.csv")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*[st.integers(-(10**9), 10**9)] * 2), min_size=1, max_size=5),
    st.sampled_from([(",", ".", ","), (";", ",", "."), ("\t", ",", " "), (";", ".", "'")]),
)
def test_amounts_survive_any_convention(tmp_path_factory, cents, convention):
    separator, mark, group = convention
    spelling = str.maketrans({".": mark, ",": group})
    rows = [[f'"{c / 100:,.2f}"'.translate(spelling) for c in row] for row in cents]
    text = "\n".join(map(separator.join, [["Age", "Weight"], *rows]))
    found = columns(read_data(saved(tmp_path_factory.mktemp("data"), text)))
    np.testing.assert_array_equal(list(found.values()), np.transpose(cents) / 100)
