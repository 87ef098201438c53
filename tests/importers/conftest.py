import pytest

import rulecraft as rc
from tests.importers.agreement import assert_same_on_data, assert_verifies, unverified


@pytest.fixture(params=["on data", pytest.param("in every form", marks=pytest.mark.slow)])
def check(request):
    """Imports a model and compares it with the library. The slow variant builds rows at each
    threshold too, and runs Python, SQLite and DuckDB."""

    def imported(model, X, tolerance=1e-12):
        if request.param == "on data":
            assert_same_on_data(rules := unverified(model, X), model, X, tolerance)
        else:
            assert_verifies(rules := rc.compile(model, X), model, X, tolerance)
        return rules

    return imported
