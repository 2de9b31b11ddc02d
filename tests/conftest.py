import os
from pathlib import Path

import pytest
from hypothesis import settings

import intraop  # noqa: F401  (it turns off ONNX Runtime's telemetry before a test can load that)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public recordings."""
    folder = os.environ.get("INTRAOP_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("INTRAOP_TEST_DATA does not name the folder of public recordings")
    return Path(folder).resolve()
