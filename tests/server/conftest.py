import pytest

from tests.servers import serve


@pytest.fixture
def server(folder):
    """This test's data folder, served."""
    with serve(folder) as running:
        yield running
