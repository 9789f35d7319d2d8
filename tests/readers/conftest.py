import pytest

from labelwarp.taxonomy import Taxonomy


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file of that name."""

    def write(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def touch(write, tmp_path):
    """Empty files, which serve as images wherever nothing is decoded."""

    def touch(*names):
        for name in names:
            write(name, b"")
        return tmp_path

    return touch


@pytest.fixture
def load(write):
    return lambda name, content, **options: Taxonomy.load(write(name, content), **options)
