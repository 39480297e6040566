import pytest

from tests.unit.history import logs


@pytest.fixture
def replayed(tmp_path):
    """Replays contents, each saved as a file: bytes, text, or a list of records."""
    return lambda *contents, **options: logs.report_of(logs.save(tmp_path, *contents), **options)
