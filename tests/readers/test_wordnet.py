import functools
import hashlib
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from labelwarp.downloads import RemoteFile
from labelwarp.errors import LabelwarpError
from labelwarp.readers.wordnet import draft_taxonomy, locate
from labelwarp.taxonomy import Taxonomy

ANIMAL, ARTIFACT, PLANT = 5, 6, 20

# Key: lexicographer file, lemmas, parents. The senses of a word are ranked in this order.
SYNSETS = {
    "entity": (3, "entity", ""),
    "organism": (3, "organism", "entity"),
    "animal": (3, "animal", "organism"),
    "artifact": (3, "artifact", "entity"),
    "machine": (ARTIFACT, "machine", "artifact"),
    "crane that lifts": (ARTIFACT, "crane", "machine"),
    "digger": (ARTIFACT, "digger", "machine"),
    "bulldozer": (ARTIFACT, "bulldozer dozer", "machine"),
    "bird": (ANIMAL, "bird", "animal"),
    "wader": (ANIMAL, "wading_bird", "bird"),
    "crane that wades": (ANIMAL, "crane", "wader"),
    "heron": (ANIMAL, "heron", "wader"),
    "goose": (ANIMAL, "goose", "bird"),
    "pet": (ANIMAL, "pet", "animal"),
    "parrot": (ANIMAL, "parrot", "bird pet"),
    "mammal": (ANIMAL, "mammal", "animal"),
    "dog": (ANIMAL, "dog", "mammal pet"),
    "poodle": (ANIMAL, "poodle", "dog"),
    "sea lion": (ANIMAL, "sea_lion", "mammal"),
    "tree": (PLANT, "tree", "organism"),
    "maple": (PLANT, "maple", "tree"),
    "oak": (PLANT, "oak", "tree"),
}
OFFSETS = {key: f"{1000 + number:08}" for number, key in enumerate(SYNSETS)}


def wnid(key):
    return f"n{OFFSETS[key]}"


def write_wordnet(folder, version="3.0"):
    notice = f"  1 WordNet {version} Copyright 2006 by Princeton University.  All rights reserved.  "
    data, senses = [notice], {}
    for key, (topic, lemmas, parents) in SYNSETS.items():
        words = [f"{lemma} 0" for lemma in lemmas.split()]
        pointers = [f"@ {OFFSETS[parent]} n 0000" for parent in parents.split()]
        fields = [OFFSETS[key], f"{topic:02}", "n", f"{len(words):02x}", *words, f"{len(pointers):03}"]
        data.append(" ".join([*fields, *pointers, "|", f'a {key}; "an example"  ']))
        for lemma in lemmas.split():
            senses.setdefault(lemma, []).append(OFFSETS[key])
    index = [
        f"{word} n {len(ids)} 1 @ {len(ids)} 0 {' '.join(ids)}  " for word, ids in sorted(senses.items())
    ]
    folder.mkdir(parents=True)
    (folder / "data.noun").write_text("\n".join(data) + "\n")
    (folder / "index.noun").write_text("\n".join([notice, *index]) + "\n")
    (folder / "noun.exc").write_text("geese goose\n")
    return folder


@pytest.fixture(autouse=True)
def no_other_wordnet(monkeypatch, tmp_path):
    monkeypatch.delenv("WNSEARCHDIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(locate, "SYSTEM_COPY", tmp_path / "absent")
    monkeypatch.setattr(locate, "ARCHIVE", RemoteFile("unset:///WordNet-3.0.tar.gz"))


@pytest.fixture
def wordnet(tmp_path):
    return write_wordnet(tmp_path / "WordNet-3.0" / "dict")


@pytest.fixture
def drafted(wordnet, tmp_path):
    def draft(*names, source=wordnet):
        text = draft_taxonomy(names, source)
        (tmp_path / "draft.yaml").write_text(text, encoding="utf-8")
        taxonomy = Taxonomy.load(tmp_path / "draft.yaml")
        assert taxonomy.problems() == []
        assert sorted(taxonomy.match(names)) == sorted(taxonomy.leaves)
        return taxonomy, text

    return draft


def comment_on(name, text):
    line = next(line for line in text.splitlines() if line.strip().startswith(f"{name}:"))
    return line.partition("# CHECK: ")[2]


def test_only_branching_points_are_kept(drafted):
    taxonomy, text = drafted("heron", "goose", "oak")
    assert set(taxonomy.implications) == {
        ("heron", "bird"),
        ("goose", "bird"),
        ("bird", "organism"),
        ("oak", "organism"),
    }
    assert "CHECK" not in text
    assert "Princeton University" in text


def test_a_class_keeps_both_parents(drafted):
    taxonomy, _ = drafted("parrot", "goose", "poodle")
    assert set(taxonomy.parents("parrot")) == {"bird", "pet"}


@pytest.mark.parametrize(
    ("others", "parent"), [(["heron", "goose"], "wading_bird"), (["digger", "bulldozer"], "machine")]
)
def test_the_other_names_settle_a_sense(drafted, others, parent):
    taxonomy, _ = drafted("crane", "oak", *others)
    assert taxonomy.parents("crane") == (parent,)


def test_a_hint_in_brackets_settles_a_sense(drafted):
    taxonomy, _ = drafted("crane (machine)", "heron", "goose", "digger")
    assert taxonomy.parents("crane (machine)") == ("machine",)


def test_a_doubtful_sense_is_marked_with_its_rival(drafted, caplog):
    _, text = drafted("crane", "heron", "digger")
    assert "a crane that wades" in comment_on("crane", text)
    assert "a crane that lifts" in comment_on("crane", text)
    assert "crane" in caplog.text


@pytest.mark.parametrize(
    ("name", "relative", "parent"),
    [
        ("Geese", "heron", "bird"),
        ("parrots", "heron", "bird"),
        ("SeaLion", "poodle", "mammal"),
        ("017.Sea-lions", "poodle", "mammal"),
        ("maple_tree", "oak", "tree"),
        ("dozer, earth mover", "digger", "machine"),
        (f"{wnid('crane that wades')}-whatever", "heron", "wading_bird"),
    ],
)
def test_names_as_folders_spell_them(drafted, name, relative, parent):
    taxonomy, text = drafted(name, relative)
    assert taxonomy.parents(name) == (parent,)
    assert "CHECK" not in text


def test_an_unknown_name_is_placed_by_its_last_word_or_at_the_top(drafted):
    taxonomy, text = drafted("purple heron", "goose", "oak", "zorble")
    assert taxonomy.parents("purple heron") == ("bird",)
    assert "a kind of heron" in comment_on("purple heron", text)
    assert taxonomy.parents("zorble") == ("organism",)
    assert "not in WordNet" in comment_on("zorble", text)


def test_a_name_that_covers_another_stays_a_leaf(drafted):
    taxonomy, text = drafted("dog", "poodle", "tree")
    assert taxonomy.parents("dog") == taxonomy.parents("poodle") == ("dog_group",)
    assert "poodle" in comment_on("dog", text)


def test_wnids_are_exact_and_get_distinct_readable_names(drafted):
    lifts, wades = wnid("crane that lifts"), wnid("crane that wades")
    taxonomy, text = drafted(lifts, wades, "heron", "goose")
    assert taxonomy.match([lifts, wades]) == ["crane", "crane_2"]
    assert taxonomy.parents("crane_2") == ("wading_bird",)
    assert "CHECK" not in text


@pytest.mark.parametrize("name", ["no", "null", "007", "a: #b", "- x", "*y", 'say "x"', "ñandú", "n99999999"])
def test_awkward_names_stay_text(drafted, name):
    taxonomy, _ = drafted(name, "oak", "maple")
    assert taxonomy.parents(name) == ("tree",)


def test_one_name(drafted):
    assert drafted("tree")[0].nodes == ("tree",)


def test_the_order_of_the_names_does_not_matter(wordnet):
    names = ["crane", "heron", "digger", "parrot", "dog"]
    assert draft_taxonomy(names, wordnet) == draft_taxonomy(names[::-1], wordnet)


@pytest.mark.parametrize(("names", "message"), [([], "no class names"), (["0", "1"], "knows none.*0, 1")])
def test_names_that_give_nothing_are_refused(wordnet, names, message):
    with pytest.raises(LabelwarpError, match=message):
        draft_taxonomy(names, wordnet)


def test_wnids_are_refused_with_another_version(tmp_path):
    with pytest.raises(LabelwarpError, match="another version"):
        draft_taxonomy([wnid("oak")], write_wordnet(tmp_path / "newer", version="3.1"))


def test_a_broken_copy_is_named(wordnet):
    with pytest.raises(LabelwarpError, match="not a readable tar archive"):
        draft_taxonomy(["oak"], wordnet / "data.noun")
    lines = (wordnet / "data.noun").read_text().splitlines()
    (wordnet / "data.noun").write_text("\n".join(lines[:-3]))
    with pytest.raises(LabelwarpError, match="damaged"):
        draft_taxonomy(["oak"], wordnet)
    (wordnet / "index.noun").unlink()
    with pytest.raises(LabelwarpError, match=r"no index\.noun"):
        draft_taxonomy(["oak"], wordnet)


def test_local_copies_are_found(wordnet, monkeypatch):
    expected = draft_taxonomy(["oak", "maple"], wordnet.parent)
    monkeypatch.setattr(locate, "SYSTEM_COPY", wordnet)
    assert draft_taxonomy(["oak", "maple"]) == expected
    monkeypatch.setenv("WNSEARCHDIR", str(wordnet / "absent"))
    with pytest.raises(LabelwarpError, match="WNSEARCHDIR"):
        draft_taxonomy(["oak", "maple"])
    monkeypatch.setenv("WNSEARCHDIR", str(wordnet))
    assert draft_taxonomy(["oak", "maple"]) == expected


def test_wordnet_is_downloaded_once(wordnet, tmp_path, monkeypatch):
    archive = tmp_path / "WordNet-3.0.tar.gz"
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(wordnet, "WordNet-3.0/dict")
    checksum = hashlib.sha256(archive.read_bytes()).hexdigest()
    expected = draft_taxonomy(["oak", "geese"], wordnet)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{archive.name}"
        monkeypatch.setattr(locate, "ARCHIVE", RemoteFile(url, sha256=checksum))
        try:
            assert draft_taxonomy(["oak", "geese"]) == expected
            archive.unlink()
            assert draft_taxonomy(["oak", "geese"]) == expected
        finally:
            server.shutdown()
    assert (tmp_path / "cache" / "labelwarp" / archive.name).is_file()


@pytest.mark.skipif(not Path("/usr/share/wordnet/data.noun").is_file(), reason="WordNet is not installed")
def test_the_shipped_mini_imagenet_is_what_the_real_wordnet_gives():
    shipped = Path(__file__).parents[2] / "taxonomies" / "mini_imagenet.yaml"
    wnids = list(Taxonomy.load(shipped).aliases)
    assert draft_taxonomy(wnids, Path("/usr/share/wordnet")) == shipped.read_text(encoding="utf-8")
