from threadpoolctl import threadpool_info, threadpool_limits

from mixbound import engine
from mixbound.core.budget import Budget
from mixbound.numerics.blas import one_blas_thread


def thread_counts():
    """Of the libraries that come with NumPy and SciPy."""
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_a_report_runs_blas_on_one_thread_and_gives_the_callers_setting_back():
    seen = set()
    with threadpool_limits(2, user_api="blas"):
        before = thread_counts()
        request = engine.validate({"chain": {"type": "cycle", "n": 9}})
        engine.run(request, Budget(listener=lambda *_: seen.update(thread_counts())))
        assert seen <= {1} and len(seen) == len(before) and thread_counts() == before


def test_overlapping_reports_keep_the_limit_until_the_last_has_ended():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, user_api="blas"):
        before = thread_counts()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert thread_counts() <= {1}
        assert thread_counts() == before
