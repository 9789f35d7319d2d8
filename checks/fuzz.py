"""Feed damaged files to the readers, which must give a result or a LabelwarpError, and in time.

    python -m checks.fuzz taxonomy --minutes 10 --seed 0
    python -m checks.fuzz labels --minutes 10 --seed 0
    python -m checks.fuzz archives --minutes 10 --seed 0

A case depends on the seed and its number alone. Cases run in a second process, so that a hang or a crash
of the interpreter is reported like any other fault.
"""

import argparse
import gzip
import io
import json
import logging
import multiprocessing
import pickle
import pickletools
import re
import struct
import sys
import tarfile
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import openpyxl

from labelwarp.errors import LabelwarpError
from labelwarp.readers.dataset import read_dataset
from labelwarp.readers.options import ReadOptions
from labelwarp.readers.taxonomy_formats import FORMATS
from labelwarp.readers.taxonomy_formats.draft import DIRECTIONS
from labelwarp.research.data.sources import cifar, mini_imagenet, mnist
from labelwarp.taxonomy import Taxonomy

RESULT, REFUSAL = "result", "LabelwarpError"
Files = dict[str, bytes]


@dataclass(frozen=True)
class Case:
    files: Files
    reader: str
    """`taxonomy`, the argument of `read_dataset` that takes the file, or the name of a data set."""
    path: str = "."
    options: dict[str, Any] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


# Mutations


def mutate(content: bytes, tokens: Sequence[bytes], rng: Random) -> bytes:
    """A few edits. They fall where a byte differs from the one before, and so seldom in pixels or padding."""
    for _ in range(rng.choice((1, 1, 1, 2, 2, 3, 6))):
        changes = np.flatnonzero(np.diff(np.frombuffer(content, np.uint8))) + 1
        start = 0 if not len(changes) or rng.random() < 0.03 else int(changes[rng.randrange(len(changes))])
        token, length = rng.choice(tokens), rng.choice((1, 1, 2, 4, 8, 30))
        piece, elsewhere = content[start : start + length], rng.randrange(len(content) + 1)
        edits = {  # (bytes removed, bytes inserted): weight
            (1, bytes(byte ^ 1 << rng.randrange(8) for byte in piece[:1])): 20,
            (length, rng.randbytes(length)): 5,
            (len(token), token): 20,
            (0, token): 20,
            (length, b""): 15,
            (0, content[elsewhere : elsewhere + length]): 10,
            (len(content), b""): 2,
            (0, rng.choice((token, piece)) * rng.choice((2, 30, 300))): 5,
        }
        [(removed, inserted)] = rng.choices(list(edits), list(edits.values()))
        if rng.random() < 0.004:  # Enough to show deep recursion and quadratic time.
            numbered, times = rng.random() < 0.3, 200_000 // len(token)
            removed = 0
            inserted = b"".join(b"%bn%d" % (token, n) for n in range(20_000)) if numbered else token * times
        content = content[:start] + inserted + content[start + removed :]
    return content


def mutate_lines(content: bytes, rng: Random) -> bytes:
    """Drop, repeat and move lines, and put one word in the place of another."""
    lines = content.splitlines(keepends=True)
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(lines) + 1)
        lines[place : place + rng.randint(0, 1)] = rng.sample(lines, min(len(lines), rng.randint(0, 2)))
    words = re.findall(rb"\w+", content) + [word.encode() for word in _KEYWORDS] + [b""] * 5
    return re.sub(rb"\w+", lambda old: rng.choice(words) if rng.random() < 0.1 else old[0], b"".join(lines))


def mutate_value(value: Any, others: Sequence[Any], rng: Random) -> Any:
    """Replace or drop one value somewhere in a document."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return rng.choice([*others, [value], [value, value], {rng.choice(_KEYWORDS): value}])
    changed, key = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed[key] = mutate_value(value[key], others, rng)
    if rng.random() < 0.1:
        del changed[key]
    return changed


def mutate_one(files: Files, change: Callable[[bytes], bytes], rng: Random) -> Files:
    name = rng.choice(list(files))
    return files | {name: change(files[name])}


# Taxonomies

_KEYWORDS = ["id", "name", "parent", "parents", "parent_id", "child", "children", "path", "alias", "source"]
_KEYWORDS += ["target", "genus", "species", "level 1", "tree", "aliases", "exclusions", "nodes", "null", "0"]
_TEXT_TOKENS = [
    token.encode()
    for token in [
        *" \t\n\r,;|\"'`()[]{}:<>/\\#*&!?%-~=.019a\0\x1a\x85\u2028\u200b\ufeff\u0301é²٣→├",
        *(
            "  ",
            ": ",
            "- ",
            " > ",
            " -> ",
            "<<: ",
            "&a ",
            "*a",
            "---\n",
            "```\n",
            "sep=",
            "[Term]\n",
            "is_a: ",
        ),
        *("\\ud800", "\\U0011ffff", "\\u0000", "1e999", "NaN", "-1", "99999999999", "a,", "a/", '{"a":'),
        "\u0301\u0323",  # Accents that have to be sorted.
        *_KEYWORDS,
    ]
]
_ODD_VALUES: list[Any] = [
    None,
    True,
    -1,
    0,
    1.5,
    10**30,
    "",
    " ",
    "dog",
    "\ud800",
    [],
    {},
    [[]],
    [None],
    [0, 0],
]
_RAGGED = [[{"name": "a", f"key{n}": "b"} for n in range(10_000)], [["a"] * 10_000, *[["a"]] * 10_000]]
_ROWS = [(1, "animal", None), (2, "pet", 1), (3, "fish", 1), (4, "dog", 2), (5, "sea lion", 2)]
_PAIRS = "animal,pet\nanimal,fish\npet,dog\npet,cat\n"
_RANKS = "animal,pet,dog\nanimal,pet,sea lion\n,fish,\n"
_DOCUMENTS = [
    {"animal": {"pet": ["dog", "cat"], "fish": None}},
    {"dog": "pet", "cat": "pet", "pet": None},
    {"tree": {"a": ["b", "c", "d"]}, "exclusions": [["b", "d"]], "aliases": {"b": ["e"]}},
    {
        "tree": ["a", "b", "c"],
        "equivalences": [["a", "b"]],
        "overlaps": [["b", "c"]],
        "siblings_exclude": True,
    },
    [{"id": number, "name": name, "parent_id": parent} for number, name, parent in _ROWS],
    [
        {"id": number, "name": name, "parents": [parent], "alias": [name * 2]}
        for number, name, parent in _ROWS
    ],
    {str(number): {"name": name, "parent": parent} for number, name, parent in _ROWS},
    {"name": "animal", "children": [{"name": "pet", "children": [{"name": "dog"}]}, {"name": "fish"}]},
    {"nodes": [{"id": "a"}], "links": [{"source": "a", "target": "b"}, {"source": "a", "target": "c"}]},
    {"categories": [{"id": 1, "name": "dog", "supercategory": "pet"}]},
    [line.split(",") for line in _PAIRS.splitlines()],
    ["animal > pet > dog", "animal > fish"],
    Taxonomy(
        [("b", "a"), ("c", "a"), ("d", "a")],
        exclusions=[("b", "d")],
        equivalences=[("d", "e")],
        overlaps=[("b", "c")],
        aliases={"f": "b"},
    ).to_dict(),
]
# The first file is the one to load.
_TEXTS = [
    {"t.yaml": "pets: &a {dog: , cat: }\nanimal:\n  - fish\n  - pet: {<<: *a, 'sea lion': ~}\n"},
    {"t.jsonl": '{"id": 1, "name": "pet", "parent": 0}\n{"id": 2, "name": "dog", "parent": 1}\n'},
    {"t.csv": "Our animals\n\nparent,child\n" + _PAIRS},
    {"t.csv": 'sep=;\nname;parents;synonyms\ndog;"pet, canine";hound\ncat;pet;\n'},
    {"t.csv": "id,name,parent_id\n" + "".join(f"{n},{name},{up or 'NULL'}\n" for n, name, up in _ROWS)},
    {"t.csv": "parent_id,parent,child_id,child\n1,pet,2,dog\n1,pet,3,cat\n"},
    {"t.csv": "family,genus,species,notes\n" + _RANKS},
    {"t.csv": "id,path\n1,animal/pet/dog\n2,animal/fish\n"},
    {"t.tsv": _RANKS.replace(",", "\t")},
    {"t.txt": _PAIRS.replace(",", " -> "), "aliases.csv": "node,alias\ndog,hound\n"},
    {"t.txt": _PAIRS.replace(",", " "), "aliases.yaml": "dog: [hound, doggy]\n"},
    {"t.txt": "0 1\n0 2\n2 3\n2 4\n", "t.names.txt": "0 fish\n1 tench, Tinca tinca\n2 carp\n3 koi\n4 koi\n"},
    {"t.txt": "1 - animal\n2 - animal > pet > dog\n3 - animal > fish\n"},
    {"t.txt": "animal\n    pet\n        dog\n    fish\n"},
    {"t.txt": "animal\n├── pet\n│   └── dog\n└── fish\n"},
    {"t.txt": "1. animal\n1.1 pet\n1.1.1 dog\n1.2 fish\n"},
    {"t.md": "# animal\n## pet\n- dog\n  - puppy\n## fish\n"},
    {"t.nwk": "((dog:0.1,'sea lion'[a note]:2e-1)pet:3,(carp,tench)95)animal;\n"},
    {
        "t.obo": "[Term]\nid: X:1\nname: pet\n\n[Term]\nid: X:2\nname: dog\nis_a: X:1 ! pet\n"
        'synonym: "hound" EXACT []\n\n[Term]\nid: X:3\nalt_id: X:4\ndisjoint_from: X:2\nequivalent_to: X:1\n'
    },
    {"t.csv": "by,rank,order,family,common name,name\nAl,species,A,B,Heron,Ardea\nBo,genus,A,C,Crane,Grus\n"},
    {"t.csv": "No,Parent,Title,Tier 1,Tier 2\nk1,,pet,pet,\nk2,k1,dog,pet,dog\nk3,k1,cat,pet,cat\n"},
    {
        "t.ttl": "@prefix s: <http://www.w3.org/2004/02/skos/core#> .\n"
        '<a> s:prefLabel "pet"@en; s:narrower <c> .\n<b> s:broader <a>; s:altLabel "hound" .\n'
    },
    {"imp.txt": "dog pet\ncat pet\n", "exc.txt": "cat dog\n", "aliases.csv": "name,folder\ncat,cats\n"},
]


@cache
def _workbook_members() -> Files:
    book = openpyxl.Workbook()
    for row in [("parent", "child"), ("pet", "dog"), (None, 7), ("fish", 1.5), ("fish", True)]:
        book.worksheets[0].append(row)
    book.worksheets[0].merge_cells("A2:A3")
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as archive:
        # The properties hold the time of saving, and nothing reads the theme.
        return {name: archive.read(name) for name in archive.namelist() if not re.search("core|theme", name)}


def _workbook(rng: Random) -> bytes:
    members, inside = _workbook_members(), rng.random() < 0.8
    if inside:
        name = rng.choice([*members, *["xl/worksheets/sheet1.xml"] * len(members)])
        members = members | {name: mutate(members[name], _TEXT_TOKENS, rng)}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue() if inside else mutate(packed.getvalue(), _BINARY_TOKENS, rng)


def _damaged_text(content: bytes, rng: Random) -> bytes:
    content = mutate(content, _TEXT_TOKENS, rng) if rng.random() < 0.5 else mutate_lines(content, rng)
    if rng.random() < 0.05:
        content = content.decode(errors="replace").encode(rng.choice(("utf-16", "utf-16-be", "utf-32")))
        return rng.choice((content, mutate(content, _BINARY_TOKENS, rng)))
    return content


def taxonomy_case(rng: Random) -> Case:
    damaged = partial(_damaged_text, rng=rng)
    kind = rng.random()
    if kind < 0.03:
        files = {f"t.{rng.choice(('txt', 'csv', 'yaml', 'nwk'))}": rng.randbytes(rng.choice((1, 4, 30, 500)))}
    elif kind < 0.08:
        files = {"t.xlsx": _workbook(rng)}
    elif kind < 0.45:
        name, document = f"t.{rng.choice(('json', 'yaml', 'txt'))}", rng.choice(_DOCUMENTS)
        for _ in range(edits := rng.randint(0, 3)):
            document = mutate_value(document, _RAGGED if rng.random() < 0.002 else _ODD_VALUES, rng)
        content = json.dumps(document, indent=rng.choice((None, 1))).encode()
        files = {name: content if edits else damaged(content)}
    else:
        files = mutate_one({name: text.encode() for name, text in rng.choice(_TEXTS).items()}, damaged, rng)
    options = {
        "format": rng.choice(list(FORMATS)) if rng.random() < 0.15 else None,
        "columns": rng.choice(("1,2", "parent=1,name=2", "id=1,parent=3", "path=2"))
        if rng.random() < 0.1
        else None,
        "direction": rng.choice(list(DIRECTIONS)) if rng.random() < 0.15 else None,
    }
    return Case(files, "taxonomy", next(iter(files)), options)


# Labels, and what is known of the classes

_PHOTOS = dict.fromkeys(("photos/1.jpg", "photos/2.jpg", "photos/a b.jpg"), b"")
_CHOICE = {"result": [{"value": {"choices": ["dog"]}}, {"value": {"taxonomy": [["pet", "cat"]]}}]}
# The argument, the file's name, and its text or document.
_INPUTS: list[tuple[str, str, Any]] = [
    ("images", "t.csv", "Ours\npath,label,split,patient\nphotos/1.jpg,pet/dog,train,7\n2.jpg,cat,test,8\n"),
    ("images", "t.csv", "id;dog;cat;is_valid\n1;1;0;False\n2;0;1.0;True\na b;0;0;False\n"),
    ("images", "t.tsv", "1.jpg\t1.0\t0\n2.jpg\tdog;cat\t5\na b.jpg\tdog\t5\n"),
    ("images", "t.txt", "photos/1.jpg dog\nphotos/a b.jpg sea lion\n"),
    ("images", "t.json", [{"file_name": "1.jpg", "label": "dog"}, {"file_name": "2.jpg", "label": ["cat"]}]),
    ("images", "t.json", [{"data": {"image": f"/x/?d={n}.jpg"}, "annotations": [_CHOICE]} for n in (1, 2)]),
    ("images", "t.json", {"classes": ["dog", "cat"], "labels": {"1": 0, "2": {"label": "cat"}}}),
    ("images", "t.json", {"dog": ["1.jpg"], "cat": ["2.jpg", "a b.jpg"]}),
    (
        "images",
        "t.json",
        {
            "images": [{"id": n, "file_name": f"{n}.jpg"} for n in (1, 2)],
            "categories": [{"id": 1, "name": "dog"}],
            "annotations": [{"image_id": n, "category_id": n} for n in (1, 2)],
        },
    ),
    ("frequencies", "t.csv", 'class,count,per cent,notes\ndog,"1,200",60,x\ncat,800,40,\nTotal,2000,100,\n'),
    ("frequencies", "t.csv", "pet;100%\ndog;0,25\n"),
    ("frequencies", "t.json", {"dog": 3, "cat": 0}),
    ("descriptions", "t.csv", 'id,class,text\n1,dog,"Barks, often"\n2,cat,Purrs\n'),
    ("descriptions", "t.json", [{"name": "dog", "text": "Barks"}]),
    ("classes", "t.csv", "id,name\n1,dog\n2,cat\n3,pet/rat\n"),
    ("classes", "t.txt", "dog\ncat\n"),
    ("unlabelled", "t.csv", "file,label\na b.jpg,dog\n"),
]
_OVERRIDES = [{"label_column": "2"}, {"path_column": "1"}, {"group_column": "3"}, {"split_column": "none"}]
_OVERRIDES += [{"frequency_unit": "counts"}, {"frequency_column": "2"}, {"encoding": "utf-16"}]


def labels_case(rng: Random) -> Case:
    argument, name, sample = rng.choice(_INPUTS)
    if rng.random() < 0.03:
        name, content = "t.xlsx", _workbook(rng)
    elif isinstance(sample, str) or rng.random() < 0.3:
        content = _damaged_text((sample if isinstance(sample, str) else json.dumps(sample)).encode(), rng)
    else:
        content = json.dumps(mutate_value(sample, _ODD_VALUES, rng)).encode()
    path = "." if argument == "images" and rng.random() < 0.3 else name
    return Case(
        _PHOTOS | {name: content}, argument, path, rng.choice(_OVERRIDES) if rng.random() < 0.2 else {}
    )


# Data sets

_DATA_SETS = {
    data_set.name: data_set
    for data_set in (cifar.CIFAR10, cifar.CIFAR100, mini_imagenet.MINI_IMAGENET, mnist.MNIST)
}
_BINARY_TOKENS = [
    *(bytes([byte]) for byte in b"\x00\x01\x7f\x80\xff-7 \n/"),
    *(bytes([opcode]) for opcode in b"()]}0NRabdeilostu\x81\x85\x86\x87\x88\x8f\x90\x91\x94\x97\x98"),
    *(b"2\x86", b"h\x00", b"h\x03", b"K\x00", b"J\xff\xff\xff\xff", b"G\x7f\xf0" + bytes(6), b"Ns", b"N\x85"),
    *(b"\xff\xff\xff\x7f", b"\x7f\xff\xff\xff", b"\xff" * 8, b"\xff" * 12, b"77777777777", bytes(4)),
]
_ODD_OBJECTS: list[Any] = [
    *_ODD_VALUES,
    b"",
    (),
    np.zeros(0, np.uint8),
    np.zeros((), np.uint8),
    np.zeros((2, 2), int),
]
_ODD_OBJECTS += [np.ones(2), np.full(2, 2**63, np.uint64), np.zeros((0, 3072), np.uint8), np.int8(-1)]
_ODD_OBJECTS += [np.zeros((0, 84, 84, 3), np.uint8), np.zeros(2, "u1,u1"), np.array(["a", "b"])]

# The opcodes of one value: nothing, a number, and names of NumPy types.
_PICKLED_VALUES = [b"N", b"K\x02", b"U\x02O8", b"U\x05i1,i1"]
# By offset in the header: the size, the kind of member, and whether a sparse map goes on.
_TAR_FIELDS = {
    124: [b"\xff" * 12, b"\x80" + b"\x7f" * 11, b"-1000\0", b"77777777777", b"0" * 11],
    156: [bytes([kind]) for kind in b"0125KLSgx"],
    482: [b"\x01"],
}


def _binary(content: bytes, rng: Random) -> bytes:
    return mutate(content, _BINARY_TOKENS, rng)


def _pickle(content: dict[str, Any], damage: bool, rng: Random) -> bytes:
    protocol, kind = rng.randint(2, 5), rng.random()
    whole = pickle.dumps(content, protocol)
    if not damage:
        return whole
    if kind < 0.25:
        return pickle.dumps(mutate_value(content, _ODD_OBJECTS, rng), protocol)
    if kind < 0.5:
        start, end = rng.choice(list(pairwise(place for *_, place in pickletools.genops(whole))))
        return whole[:start] + rng.choice(_PICKLED_VALUES) + whole[end:]
    return _binary(whole, rng)


def _tar(members: Files, rng: Random) -> bytes:
    form = rng.choice((tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT))
    folder = rng.choice(("cifar", "long" * 30))
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w", format=form) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(content)
            member.pax_headers = rng.choice(({}, {"size": str(len(content))}, {"GNU.sparse.map": "0,1"}))
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _mutate_tar(archive: bytes, rng: Random) -> bytes:
    if rng.random() < 0.5:
        return _binary(archive, rng)
    edited = bytearray(archive)
    header = rng.choice([magic.start() - 257 for magic in re.finditer(b"ustar", archive)])
    for offset in rng.sample(list(_TAR_FIELDS), rng.randint(1, 2)):
        value = rng.choice(_TAR_FIELDS[offset])
        edited[header + offset : header + offset + len(value)] = value
    return bytes(edited[: rng.choice((None, None, header + 512, header + 600))])


def _with_tar_checksums(archive: bytes) -> bytes:
    """Without this, every damaged header would be refused for its checksum alone."""
    blocks = [archive[start : start + 512] for start in range(0, len(archive), 512)]
    return b"".join(
        block[:148] + b"%06o\0 " % sum(block[:148] + b" " * 8 + block[156:]) + block[156:]
        if block[257:262] == b"ustar"
        else block
        for block in blocks
    )


def _cifar_case(rng: Random) -> Case:
    name, batch, labels, key = rng.choice(
        (("cifar10", "data_batch_1", b"\x09", "labels"), ("cifar100", "train", b"\x13\x63", "fine_labels"))
    )
    layer = rng.choice(("loose", "member", "tar", "tar", "gzip"))
    damage = layer in ("loose", "member")
    if rng.random() < 0.25:
        records = (labels + b"~" * 3072) * 2
        files = {f"{batch}.bin": _binary(records, rng) if damage else records}
    else:
        numbers = rng.choice(([0, labels[-1]], np.array([0, labels[-1]], np.int16)))
        content = {"data": np.full((2, 3072), 126, np.uint8), key: numbers, "filenames": ["a", "b"]}
        files = {batch: _pickle(content, damage, rng)}
    if layer == "loose":
        return Case(files, name)
    archive = _tar({"meta": b"names"} | files, rng)
    if layer == "tar":
        archive = _with_tar_checksums(_mutate_tar(archive, rng))
    if layer == "gzip" or rng.random() < 0.5:
        archive = gzip.compress(archive, 1, mtime=0)
    return Case({"cifar.tgz": _binary(archive, rng) if layer == "gzip" else archive}, name, "cifar.tgz")


def _mini_imagenet_case(rng: Random) -> Case:
    rows = rng.choice(([0], np.arange(1), [np.int64(0)]))
    content = {"image_data": np.full((1, 84, 84, 3), 126, np.uint8), "class_dict": {"n01532829": rows}}
    damaged = rng.choice(mini_imagenet.PICKLES)
    files = {remote.name: _pickle(content, remote == damaged, rng) for remote in mini_imagenet.PICKLES}
    return Case(files, "mini_imagenet")


def _idx_case(rng: Random) -> Case:
    def damaged(content: bytes) -> bytes:
        inside, outside = _binary(content, rng), _binary(gzip.compress(content, mtime=0), rng)
        return rng.choice((inside, gzip.compress(inside, mtime=0), outside))

    files = {
        "train-images-idx3-ubyte": struct.pack(">4I", 2051, 3, 28, 28) + b"~" * (3 * 28 * 28),
        "train-labels-idx1-ubyte": struct.pack(">2I", 2049, 3) + bytes([9, 0, 4]),
    }
    return Case(mutate_one(files, damaged, rng), "mnist")


def archive_case(rng: Random) -> Case:
    return rng.choice((_cifar_case, _cifar_case, _cifar_case, _mini_imagenet_case, _idx_case))(rng)


# Running

TARGETS = {"taxonomy": taxonomy_case, "labels": labels_case, "archives": archive_case}


def read(case: Case, folder: Path) -> None:
    if case.reader == "taxonomy":
        aliases = next((folder / name for name in case.files if name.startswith("aliases")), None)
        Taxonomy.load(folder / case.path, aliases=aliases, **case.options)
        return
    if case.reader not in _DATA_SETS:
        given: dict[str, Any] = {
            "images": [folder / name for name in _PHOTOS],
            "labels": ["pet/dog", "pet/cat", None],
        }
        given = {case.reader: folder / case.path} | ({} if case.reader == "images" else given)
        read_dataset(**given, options=ReadOptions(**case.options))
        return
    data_set = _DATA_SETS[case.reader]
    for example in data_set.read_official(data_set.find_official(folder / case.path)):
        shape = (data_set.size, data_set.size, 3)
        if (example.pixels.shape, example.pixels.dtype) != (shape, np.uint8):
            raise AssertionError(f"An image is {example.pixels.dtype} of shape {example.pixels.shape}.")


def _serve(connection: Connection) -> None:
    """Answers each case with its outcome and, for a fault, the traceback."""
    logging.disable(logging.WARNING)
    while True:
        case, folder = connection.recv()
        try:
            read(case, folder)
            connection.send((RESULT, ""))
        except LabelwarpError:
            connection.send((REFUSAL, ""))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcome = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
            connection.send((outcome, traceback.format_exc()))


class _Worker:
    """A process that reads cases, and is replaced when it hangs or dies."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.Process(target=_serve, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()

    def run(self, case: Case, seconds: float) -> tuple[str, str]:
        with tempfile.TemporaryDirectory() as folder:
            case.write(Path(folder))
            self._connection.send((case, Path(folder)))
            try:
                if self._connection.poll(seconds):
                    return self._connection.recv()
                outcome = f"over {seconds:g} seconds"
            except (EOFError, ConnectionError):
                outcome = "crash"
            self.stop()
        self._start()
        return outcome, ""

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def fuzz(target: str, seed: int, minutes: float, case_seconds: float, faults: Path) -> Counter[str]:
    """How often each outcome came. Each faulty case is saved in a folder under `faults`."""
    outcomes: Counter[str] = Counter()
    worker, end = _Worker(), time.monotonic() + 60 * minutes
    while time.monotonic() < end:
        number = outcomes.total()
        case = TARGETS[target](Random(f"{seed} {number}"))
        outcome, details = worker.run(case, case_seconds)
        outcomes[outcome] += 1
        if outcome not in (RESULT, REFUSAL):
            case.write(folder := faults / f"{target}-{seed}-{number}")
            report = f"{case.reader} on {case.path} with {case.options}: {outcome}\n{details}"
            (folder / "fault.log").write_text(report, encoding="utf-8", errors="backslashreplace")
            print(f"{folder}: {outcome}", flush=True)
    worker.stop()
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m checks.fuzz", description=__doc__.partition("\n")[0])
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case-seconds", type=float, default=10, help="the time limit of one case")
    parser.add_argument("--faults", type=Path, default=Path(".cache/fuzz"), help="where to save faulty cases")
    arguments = parser.parse_args()
    if not (arguments.minutes > 0 and arguments.case_seconds > 0):
        parser.error("--minutes and --case-seconds must be above 0")
    outcomes = fuzz(**vars(arguments))
    print(f"{outcomes.total():>9,} cases of {arguments.target}, seed {arguments.seed}")
    for outcome, count in outcomes.most_common():
        print(f"{count:>9,} {outcome}")
    if outcomes.keys() - {RESULT, REFUSAL}:
        sys.exit(f"The faulty cases are in {arguments.faults}.")


if __name__ == "__main__":
    main()
