"""Answers, undos, old copies, moved photos and kills in any order, against a record of the answers."""

import csv
import io
import json
import os
import random
from collections import Counter

import pytest
from typer.testing import CliRunner

from labelwarp.cli import app
from labelwarp.labelling import store as store_module
from labelwarp.readers.dataset import read_dataset

CLASSES = ("lion", "lynx", "pug", "husky")
STEPS = int(os.environ.get("LABELWARP_MISHAP_STEPS", 50))
COMMENT = '# shelf 3, "left'


class Killed(BaseException):
    pass


class User:
    """Knows each photo by its bytes, and the label that the page last confirmed for it."""

    def __init__(self, page, generator, monkeypatch):
        self.page, self.generator, self.monkeypatch = page, generator, monkeypatch
        self.labels = {file.read_bytes(): "" for file in self.files()}
        self.done, self.undone, self.copies, self.names = [], [], [page.table.read_bytes()], 0
        self.foreign = self.foreign_cells()

    def files(self):
        return sorted(self.page.source.rglob("*.png"))

    def name(self):
        self.names += 1
        return f"n{self.names}"

    def rows(self):
        text = self.page.table.read_bytes().decode("utf-8-sig")
        assert text.startswith(COMMENT + "\r\n")
        return list(csv.DictReader(io.StringIO(text.removeprefix(COMMENT + "\r\n"), newline="")))

    def foreign_cells(self):
        return [(row["path"], row["State"], row["Answer"]) for row in self.rows() if row["State"]]

    def request(self):
        view, label = self.page.learner.view, self.generator.choice(CLASSES)
        first = self.generator.choice(self.files())
        seen = self.labels[first.read_bytes()]
        others = [file for file in self.files() if file != first and self.labels[file.read_bytes()] == seen]
        files = [first, *others[: self.generator.choice([0, 0, 2])]]
        ids = [view.ids[view.keys.index(str(file.resolve()))] for file in files]
        return (self.name(), ids, label, seen), {file.read_bytes(): label for file in files}

    def confirmed(self, step, labels, history):
        history.append((step, {photo: self.labels[photo] for photo in labels}))
        self.labels |= labels

    def answer(self):
        request, labels = self.request()
        assert self.page.state.answer(*request)["saved"] == len(labels)
        self.confirmed(request[0], labels, self.done)
        self.undone.clear()

    def undo(self, source=None, target=None):
        source, target = (self.done, self.undone) if source is None else (source, target)
        if source:
            (step, earlier), new = source.pop(), self.name()
            assert self.page.state.revert(new, step)["saved"] == len(earlier)
            self.confirmed(new, earlier, target)

    def redo(self):
        self.undo(self.undone, self.done)

    def copy_the_table(self):
        self.copies.append(self.page.table.read_bytes())

    def save_an_old_copy(self):
        """Sorted, with a new note, and with every cell quoted."""
        self.page.table.write_bytes(self.generator.choice(self.copies))
        rows, text = self.rows(), io.StringIO()
        self.generator.shuffle(rows)
        rows[0]["State"] = f"note {self.name()}\n# and more"
        writer = csv.DictWriter(text, rows[0], quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows(rows)
        self.page.table.write_bytes(f"{COMMENT}\r\n{text.getvalue()}".encode())
        self.foreign = self.foreign_cells()

    def move(self):
        """To a new name, to one that another photo has left, or in exchange with another photo."""
        first, second = self.generator.sample(self.files(), 2)
        vacant = [file for row in self.rows() if not (file := self.page.source / row["path"]).exists()]
        new = self.generator.choice([self.page.source / f"{self.name()}.png", *vacant[:1]])
        first.rename(new)
        if self.generator.random() < 0.3:
            second.rename(first)
            new.rename(second)

    def kill_while_answering(self):
        """The journal has the answer and the table has not. The page sends it again after the restart."""
        request, labels = self.request()
        with self.monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(store_module, "atomic_path", self.die)
            self.page.state.answer(*request)
        with self.page.store.journal.path.open("a", encoding="utf-8") as journal:
            journal.write('\n{"format_version": 2, "changes": [[')
        self.page.restart()
        self.page.learn()
        assert self.page.state.answer(*request)["saved"] == len(labels)
        self.confirmed(request[0], labels, self.done)
        self.undone.clear()

    def kill_and_meddle(self):
        for _ in range(2):
            self.generator.choice([self.move, self.save_an_old_copy])()
            self.check_what_fit_reads()
        self.page.restart()

    def die(self, path):
        raise Killed

    def check_what_fit_reads(self):
        for source in (self.page.source, self.page.table):
            dataset = read_dataset(source, classes=CLASSES)
            found = {
                file.read_bytes(): label for file, label in zip(dataset.images, dataset.labels, strict=True)
            }
            assert {photo: found.get(photo) or "" for photo in self.labels} == self.labels

    def check(self, classes):
        self.check_what_fit_reads()
        self.page.learn()
        self.check_what_fit_reads()
        assert self.foreign_cells() == self.foreign
        in_table = {
            file.read_bytes(): row["label"]
            for row in self.rows()
            if (file := self.page.source / row["path"]).exists()
        }
        assert in_table == self.labels
        state = self.page.state.state()
        printed = CliRunner().invoke(app, ["inspect", str(self.page.source), "--classes", classes, "--json"])
        inspected = json.loads(printed.stdout)
        assert +Counter(inspected["labelled"]) == Counter(filter(None, self.labels.values()))
        assert state["troubles"] == []
        assert (
            +Counter(labelled=sum(inspected["labelled"].values()), left=inspected["unlabelled"])
            == state["counts"]
        )


@pytest.mark.parametrize("seed", range(int(os.environ.get("LABELWARP_MISHAP_SEEDS", 3))))
def test_no_confirmed_answer_is_lost_and_no_foreign_cell_changes(
    seed, shoot, open_store, tiny_encoder, tmp_path, monkeypatch
):
    folder, generator = shoot(2), random.Random(seed)
    (classes := tmp_path / "classes.txt").write_text("\n".join(CLASSES), encoding="utf-8")
    rows = [f'{file.name},,Texas,"ask Bob\n# {row}"' for row, file in enumerate(sorted(folder.iterdir())[:5])]
    (folder / "labels.csv").write_bytes("\r\n".join([COMMENT, "path,label,State,Answer", *rows, ""]).encode())
    original = (folder / "labels.csv").read_bytes()
    page = open_store(folder, encoder=tiny_encoder, classes=classes)
    page.learn()
    user = User(page, generator, monkeypatch)
    user.copies.append(original)
    steps = [user.answer] * 4 + [user.undo] * 2 + [user.redo, user.copy_the_table, user.save_an_old_copy]
    steps += [user.move, user.move, user.kill_while_answering, user.kill_and_meddle]
    for _ in range(STEPS):
        generator.choice(steps)()
        user.check(str(classes))
