"""Comments are recognised after quotes are parsed."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labelwarp.readers.tables import cell_text, raw_records, split_rows

CELLS = st.lists(st.sampled_from(["a", "# ", "\n", '"', ",", ";", " ", "#"]), max_size=6).map("".join)


@pytest.mark.parametrize("comment", ["#", '# a 5" nail', "# one, two", '"# one, two",,'])
def test_a_comment_is_passed_over_and_a_note_that_looks_like_one_is_kept(comment):
    text = f'{comment}\npath,label,note\na.png,oak,"first\n# second"\n{comment}\nb.png,elm,"x"\n'
    assert split_rows(text) == [
        ["path", "label", "note"],
        ["a.png", "oak", "first\n# second"],
        ["b.png", "elm", "x"],
    ]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4))
def test_both_parsers_read_what_the_csv_module_wrote(notes):
    rows = [["path", "first", "second"], *(["a.png", *cells] for cells in notes)]
    csv.writer(output := io.StringIO(), lineterminator="\n").writerows(rows)
    text, expected = "sep=,\n" + output.getvalue(), [[cell.strip() for cell in row] for row in rows]
    records = list(raw_records(text, ","))
    assert "".join(",".join(cells) + ending for cells, ending in records) == text
    assert [list(map(cell_text, cells)) for cells, _ in records[1:]] == expected
    assert split_rows(text) == expected
