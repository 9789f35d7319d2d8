import pytest

from labelwarp.taxonomy import Taxonomy


@pytest.fixture
def load(tmp_path):
    """Write text or bytes to a file of that name, and load it."""

    def load(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Taxonomy.load(path, **options)

    return load
