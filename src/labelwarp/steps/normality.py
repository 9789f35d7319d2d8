"""`--normal`: a bank of the normal photos' patches, and each labelled photo's distance from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from labelwarp.encoders.passes import Passes
from labelwarp.encoders.patches import PATCHES, STEP, least_digests
from labelwarp.errors import LabelwarpError, counted
from labelwarp.heads.normality import PatchBank, joint_patches, patch_distances
from labelwarp.progress import progress_bar
from labelwarp.steps.embedding import Embedded, Normality
from labelwarp.threads import thread_map
from labelwarp.validation.catching import FEWEST_NORMAL

_TOGETHER = 256  # photos whose patches are read at once


@dataclass(frozen=True)
class BankSettings:
    """The size of the bank, which bounds that of the file."""

    patches: int = 8192
    photos: int = 400
    least_spread: float = 0.02  # of the logarithm of normal photos' distances


@threadpool_limits.wrap(1, "blas")
def with_normality(embedded: Embedded, name: str, settings: BankSettings = BankSettings()) -> Embedded:
    """A normal photo is measured without the patches of its own group, as a new one would be."""
    (normal,), passes = embedded.data.classes.members(name), embedded.passes
    normals = np.flatnonzero(embedded.data.labels == normal)
    data = replace(embedded.data, groups=(groups := _groups(embedded, normals)))
    patches, owners = _bank(passes, least_digests(passes.digests, normals, settings.photos), settings.patches)
    rows = np.flatnonzero(data.labelled | embedded.tested)

    def measured(given: tuple[int, np.ndarray]) -> np.ndarray:
        row, own = given
        return patch_distances(
            own, patches, groups[owners] == groups[row] if data.labels[row] == normal else None
        )

    found = thread_map(measured, zip(rows.tolist(), _patches(passes, rows), strict=True))
    by_patch = np.stack(list(progress_bar("Comparing with the normal photos", found, len(rows), delay=2)))
    logs = PatchBank(patches).distance(by_patch[data.labels[rows] == normal])
    bank = PatchBank(
        patches, usual=float(logs.mean()), spread=max(float(logs.std(ddof=1)), settings.least_spread)
    )
    distances = np.zeros(len(groups), np.float32)
    distances[rows] = bank.distance(by_patch)
    evidence = dict(zip(rows.tolist(), bank.evidence(by_patch), strict=True))
    return replace(embedded, data=data, normality=Normality(normal, bank, distances, evidence))


def evidence_map(embedded: Embedded, row: int) -> np.ndarray | None:
    """(side, side): the file's output `evidence` for a photo, if the model has one."""
    if embedded.normality:
        found = embedded.normality.evidence.get(row)
    elif embedded.details:
        patches = embedded.passes.stacked("patches", np.array([row]))[0]
        found = embedded.details.salience.evidence(patches * np.float32(STEP))
    else:
        return None
    return None if found is None else found.reshape(round(len(found) ** 0.5), -1)


def _groups(embedded: Embedded, normals: np.ndarray) -> np.ndarray:
    """Good parts may all look like one object. Then only copies and the user's own groups stay together."""
    groups = embedded.data.group_numbers.copy()
    if len(
        sizes := np.unique(groups[normals], return_counts=True)[1]
    ) < FEWEST_NORMAL or 2 * sizes.max() > len(normals):
        names = [embedded.dataset.groups[row] or embedded.digests[row].hex() for row in normals.tolist()]
        groups[normals] = groups.max() + 1 + np.unique(names, return_inverse=True)[1]
    if (count := len(np.unique(groups[normals]))) < FEWEST_NORMAL:
        raise LabelwarpError(
            f"The normal photos form only {counted(count, 'group')}, which cannot say how much they vary. "
            f"Add different photos, for {FEWEST_NORMAL} groups at least, or give --group-column none."
        )
    return groups


def _bank(passes: Passes, rows: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Fill half of the bank with whole photos, and the rest with each other photo's least covered patches.

    Return its patches (m, d), and the row that each came from.
    """
    filled, owners = 0, np.empty(size, np.int64)
    for number, patches in enumerate(_patches(passes, rows)):
        if not number:
            bank = np.empty((size, patches.shape[1]), np.float32)
        if filled >= size // 2 and (share := (size - filled) // (len(rows) - number)) < len(patches):
            patches = patches[np.argsort(-patch_distances(patches, bank[:filled]), kind="stable")[:share]]
        taken = slice(filled, filled := filled + len(patches))
        bank[taken], owners[taken] = patches.astype(np.float16), rows[number]
    return bank[:filled], owners[:filled]


def _patches(passes: Passes, rows: np.ndarray) -> Iterator[np.ndarray]:
    for part in np.array_split(rows, 1 + len(rows) // _TOGETHER):
        yield from map(joint_patches, zip(*(passes.stacked(holds, part) for holds in PATCHES), strict=True))
