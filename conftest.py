import os

import pytest

import schedreg

# Before NumPy loads: on small arrays its threads only take the cores from other tests.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _schedreg_in_doctests(doctest_namespace):
    doctest_namespace["schedreg"] = schedreg
