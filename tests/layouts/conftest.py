import pytest

import stepwell
from tests.interop.logging_script import log_project


@pytest.fixture
def project():
    """The runs `base`, `tuned` and `prepare`, with rows in every table."""
    log_project(stepwell, "p")
    return stepwell.Project("p")
