import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets and taxonomies; tests that need it skip without it."""
    location = os.environ.get("LABELWARP_TEST_DATA")
    if not location:
        pytest.skip("LABELWARP_TEST_DATA is not set")
    return Path(location)
