import pytest
from threadpoolctl import threadpool_limits

pytest.register_assert_rewrite("tests.helpers")


@pytest.fixture(autouse=True, scope="session")
def _single_threaded_blas():
    """The reference computations are small, and idle BLAS threads spin."""
    with threadpool_limits(1, user_api="blas"):
        yield
