"""Frequency tables, as the loss and the pipeline read them."""

import pytest
from openpyxl import Workbook

from labelwarp import LabelwarpError
from labelwarp.readers.frequencies import read_frequencies
from labelwarp.taxonomy.frequencies import partition

CLASSES = ["cat", "dog", "car", "bus"]


@pytest.mark.parametrize(
    "content",
    [
        b"cat,0.25\ndog,0.5",
        b"cat,0.25\ndog,0.5,a guess",
        b"Our stock\npercent,class\n25,cat\n50,dog",
        b"\xef\xbb\xbfOur stock\r\n\r\nName;Per cent\r\n cat ;25\r\ndog;50,0\r\n",
        "class\tshare\ncat\t25 %\ndog\t0.5\n".encode("utf-16"),
        b"class,count\ncat,10\ndog,20\ncar,5\nbus,5",
    ],
)
def test_tables_as_people_save_them_give_the_same_q(tmp_path, content):
    (tmp_path / "q.csv").write_bytes(content)
    cells, shares, _ = partition(read_frequencies(tmp_path / "q.csv"), CLASSES)
    assert shares[cells[:2]] == pytest.approx([0.25, 0.5])


@pytest.mark.parametrize(
    ("content", "message"),
    [("cat,0.1\ncat,0.2", "twice"), ("cat\ndog", "two columns")],
)
def test_a_bad_table_is_named(tmp_path, content, message):
    (tmp_path / "q.csv").write_text(content)
    with pytest.raises(LabelwarpError, match=f"q.csv.*{message}"):
        read_frequencies(tmp_path / "q.csv")


@pytest.mark.parametrize("value", ["O.5", "n/a", "", "~30%", '"1,200"'])
def test_a_bad_first_row_is_not_taken_for_a_heading(tmp_path, value):
    (tmp_path / "q.csv").write_text(f"cat,{value}\ndog,0.3")
    with pytest.raises(LabelwarpError, match="frequency of 'cat'"):
        partition(read_frequencies(tmp_path / "q.csv"), CLASSES)


def test_a_cell_that_a_spreadsheet_shows_in_per_cent_is_read_as_shown(tmp_path):
    workbook = Workbook()
    for row in (["Class", "Percent"], ["cat", 0.3], ["dog", 20]):
        workbook.active.append(row)
    workbook.active["B2"].number_format = "0%"
    workbook.save(tmp_path / "q.xlsx")
    assert read_frequencies(tmp_path / "q.xlsx") == {"cat": "30%", "dog": "20%"}
