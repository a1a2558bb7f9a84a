import pytest

import schedreg


@pytest.fixture(autouse=True)
def _schedreg_in_doctests(doctest_namespace):
    doctest_namespace["schedreg"] = schedreg
