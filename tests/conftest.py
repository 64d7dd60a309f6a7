import pytest
from hypothesis import settings

from tests.lab import Lab

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
