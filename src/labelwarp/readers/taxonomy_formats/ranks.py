"""Tables with one column a rank: kingdom, family, species."""

from collections import Counter
from itertools import combinations, pairwise

from labelwarp.errors import LabelwarpError
from labelwarp.readers.tables import Table
from labelwarp.readers.taxonomy_formats import columns
from labelwarp.readers.taxonomy_formats.draft import Draft
from labelwarp.taxonomy.limits import require_shallow

_NESTED = 0.75  # the share of a rank's names that have one parent; `Other` may have many


class Ranks(Table):
    """Finds the columns that are ranks."""

    def choose(self) -> list[int]:
        """The columns named as ranks, with the class's name below them; failing that, those of text."""
        header, filled = self.header, self.filled
        require_shallow(len(filled) // 5)  # most columns may be no ranks, but thousands would take long
        texts = list(filter(self.has_text, filled))
        named = [c for c in filled if columns.is_rank(header[c]) and not self._lists_ranks(c)]
        if sum(column in texts for column in named) > 1:  # beside names, `taxon order` is a number to sort by
            named = [column for column in named if column in texts or self._is_numbered_level(column)]
        ordered = [column for column in named if columns.rank_order(header[column]) is not None]
        if len(ordered) > 1:
            named = [column for column in named if column in ordered or self._fits(column, ordered)]
        others = [c for c in texts if c not in named and header[c] and not columns.is_remark(header[c])]
        names = [column for column in texts if column not in named and columns.names_class(header[column])]
        if len(named) + bool(names) < 2:
            return sorted(named + (others or names[:1])) if named or others or names else filled
        finest = max((len(self.values[column]) for column in named), default=0)
        inside = [c for c in others if named and min(named) < c < max(named) and c not in names]
        between = [c for c in inside if len(self.values[c]) < finest and self._fits(c, named)]
        return sorted(named + between + self._leaf(named + between, names, others))

    def top_first(self, ranks: list[int]) -> list[int]:
        require_shallow(len(ranks))
        header, sizes = self.header, {column: len(self.values[column]) for column in ranks}
        places = {c: place for c in ranks if (place := columns.rank_order(header[c])) is not None}
        if len(set(places.values())) == len(places) > 1:
            order = sorted(places, key=places.__getitem__)
            if header[order[0]].lower() == "class" and all(sizes[order[0]] > sizes[c] for c in order[1:]):
                order.append(order.pop(0))  # the thing to predict, not the rank
            for column in (column for column in ranks if column not in places):
                finer = [c for c in order if (sizes[c], c) > (sizes[column], column)]
                is_class = columns.names_class(header[column]) and not columns.is_rank(header[column])
                order.insert(order.index(finer[0]) if finer and not is_class else len(order), column)
            return order
        first, last = ranks[0], ranks[-1]
        if self.is_stepped(ranks) or columns.is_lowest(header[last]):
            return ranks
        return ranks[::-1] if all(self.cells[last]) and sizes[first] > sizes[last] else ranks

    def require_nested(self, ranks: list[int]) -> None:
        """Refuse columns that do not nest, unless a heading says that they are ranks."""
        if self.is_stepped(ranks) or sum(columns.is_rank(self.header[column]) for column in ranks) > 1:
            return
        keys = [c for c in ranks if len(self.values[c]) == len(self.body) > 3]
        refers = any(self._refers(a, b) or self._refers(b, a) for a, b in combinations(ranks[:8], 2))
        crosses = any(self._nesting(above, below) < _NESTED for above, below in pairwise(ranks))
        if refers or len(keys) > 1 or crosses:
            raise self._unclear(ranks)

    def is_stepped(self, ranks: list[int]) -> bool:
        """Whether most rows leave their first cell blank, as an outline typed into a spreadsheet does."""
        top = self.cells[ranks[0]]
        return 2 * top.count("") >= len(top) and bool(top[0])

    def read(self, ranks: list[int]) -> Draft:
        """Read a path from each row. A blank skips a rank; at a row's start, it may repeat the row above."""
        repeats_names = any(name and name == after for name, after in pairwise(self.cells[ranks[0]]))
        fills_down = self.is_stepped(ranks) or not repeats_names
        spare = {column: name for column, name in enumerate(self.header) if column not in ranks}
        alias_columns = [column for column, name in spare.items() if columns.role(name) == "alias"]
        # A checklist's other names, common or scientific.
        name_columns = [column for column, name in spare.items() if columns.is_species_name(name)]
        paths, aliases, synonyms, above = [], [], [], [""] * len(ranks)
        for row in self.body:
            if any(cells := [row[column] for column in ranks]):
                blank = next(place for place, cell in enumerate(cells) if cell) if fills_down else 0
                above = above[:blank] + cells[blank:]
                paths.append([cell for cell in above if cell])
                aliases.append([name for column in alias_columns for name in columns.split_list(row[column])])
                synonyms.append([row[column] for column in name_columns])
        return Draft.from_paths(paths, aliases, synonyms)

    def _leaf(self, ranks: list[int], names: list[int], others: list[int]) -> list[int]:
        """The one column, if any, that tells the rows of the lowest rank apart."""
        if any(columns.is_lowest(self.header[column]) for column in ranks):
            names, others = [c for c in names if not columns.is_species_name(self.header[c])], []
        count = self._distinct(ranks)
        finer = [
            c for c in dict.fromkeys(names + others) if len(ranks) < 2 or self._distinct([*ranks, c]) > count
        ]
        if named := [column for column in finer if column in names]:
            return [min(named, key=lambda column: columns.preference(self.header[column]))]
        if len(finer := [column for column in finer if self._fits(column, ranks)]) > 1:
            raise self._unclear(sorted(ranks + finer))
        return finer

    def _fits(self, column: int, ranks: list[int]) -> bool:
        """Whether it lies wholly above or wholly below each of the ranks."""
        is_sparse = 2 * self.cells[column].count("") > len(self.body)
        if is_sparse or columns.role(self.header[column]) == "parent":
            return False
        return all(1 in (self._nesting(column, rank), self._nesting(rank, column)) for rank in ranks)

    def _nesting(self, above: int, below: int) -> float:
        pairs = {pair for pair in zip(self.cells[above], self.cells[below], strict=True) if all(pair)}
        parents = Counter(child for _, child in pairs)
        return sum(count == 1 for count in parents.values()) / len(parents) if parents else 1

    def _refers(self, column: int, to: int) -> bool:
        """Whether a column's names recur in another, as those of parents and ids do."""
        references = {row[column] for row in self.body if row[column] and row[column] != row[to]}
        return len(references) > 1 and 2 * len(references & self.values[to]) > len(references)

    def _is_numbered_level(self, column: int) -> bool:
        return columns.is_lowest(self.header[column]) or any(map(str.isdigit, self.header[column]))

    def _lists_ranks(self, column: int) -> bool:
        """Whether a column only says what rank each row has, with values such as `species` and `genus`."""
        cells = self.cells[column][:1000]
        return 2 * sum(columns.rank_order(cell) is not None and cell.isalpha() for cell in cells) > len(cells)

    def _distinct(self, some: list[int]) -> int:
        return len(set(zip(*(self.cells[column] for column in some), strict=True)))

    def _unclear(self, some: list[int]) -> LabelwarpError:
        titles = self.titles(*some)
        why = "" if any(self.header) else ", as there is no header"
        return LabelwarpError(
            f"Cannot tell which of {titles} are ranks{why}. List them from the top, as in --columns 2,3,4; "
            "or give roles, as in --columns id=1,name=2,parent=3."
        )
