import csv
from pathlib import Path

import pytest

from labelwarp.taxonomy import Taxonomy

SHIPPED = Path(__file__).parents[2] / "taxonomies"


@pytest.mark.parametrize("name", ["cifar100", "mini_imagenet"])
def test_one_root_a_hundred_leaves_and_no_problems(name):
    taxonomy = Taxonomy.load(SHIPPED / f"{name}.yaml")
    assert taxonomy.problems() == []
    assert len(taxonomy.leaves) == 100
    assert len(taxonomy.roots) == 1


def test_a_whale_is_a_mammal_and_a_sea_animal():
    assert {"mammal", "sea_animal"} <= set(Taxonomy.load(SHIPPED / "cifar100.yaml").ancestors("whale"))


def test_mini_imagenet_is_reached_by_wnid():
    taxonomy = Taxonomy.load(SHIPPED / "mini_imagenet.yaml")
    assert taxonomy.match(["n01532829", "n02129165"]) == ["house_finch", "lion"]
    assert "carnivore" in taxonomy.ancestors("lion")


@pytest.mark.parametrize(("name", "column"), [("cifar100", "fine_name"), ("mini_imagenet", "wnid")])
def test_the_leaves_are_the_classes_of_the_data_set(real_data, name, column):
    with (real_data / "data" / f"{name}_classes.csv").open() as file:
        classes = [row[column] for row in csv.DictReader(file)]
    taxonomy = Taxonomy.load(SHIPPED / f"{name}.yaml")
    assert sorted(taxonomy.match(classes)) == sorted(taxonomy.leaves)
