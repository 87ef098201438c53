import os
import shutil
import subprocess
import sys
import threading

import pytest

from rulecraft.support.threads import parallel_map
from tests.support import ROOT


def test_results_keep_their_order_and_errors_surface():
    def nested(number):
        return sum(parallel_map(abs, range(number), 4))

    assert parallel_map(nested, range(50), 40) == [sum(range(number)) for number in range(50)]
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda number: 1 / (number - 30), range(50), 3)


def test_the_first_items_error_wins_even_if_it_comes_later():
    second_failed = threading.Event()

    def fail(number):
        if number == 0:
            second_failed.wait(10)
        second_failed.set()
        raise ValueError(number)

    for _ in range(20):
        second_failed.clear()
        with pytest.raises(ValueError, match="0"):
            parallel_map(fail, range(4), 3)


@pytest.fixture
def run_kernel(tmp_path):
    """Runs a kernel that returns another file's constant. Gives that, and the cache hits."""
    package = tmp_path / "rulecraft"
    shutil.copytree(ROOT / "rulecraft" / "kernels", package / "kernels")
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(
        "from rulecraft.inner import STEP\nfrom rulecraft.kernels import kernel\n"
        "@kernel\ndef step():\n    return STEP\n"
    )

    def run(constant, first="", **variables):
        (package / "inner.py").write_text(f"STEP = {constant}\n")
        script = (
            f"{first}\nfrom rulecraft.outer import step; print(step(), len(step.stats.cache_hits))"
        )
        places = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        environment = os.environ | places | {"NUMBA_BOUNDSCHECK": "0"} | variables
        command = [sys.executable, "-B", "-c", script]
        output = subprocess.check_output(command, cwd=tmp_path, env=environment)
        return tuple(map(int, output.split()))

    return run


def test_a_cached_kernel_notices_a_change_in_another_file_or_in_bounds_checks(run_kernel):
    assert [run_kernel(1), run_kernel(1), run_kernel(2)] == [(1, 0), (1, 1), (2, 0)]
    assert run_kernel(2, NUMBA_BOUNDSCHECK="1") == (2, 0)


def test_a_damaged_cache_is_compiled_again_and_repaired(run_kernel, tmp_path):
    run_kernel(1)
    for pattern, share in [("*.nbi", 0), ("*.nbi", 0.5), ("*.nbc", 0), ("*.nbc", 0.5)]:
        (file,) = (tmp_path / "cache").rglob(pattern)
        os.truncate(file, int(share * file.stat().st_size))
        assert run_kernel(1) == (1, 0)
    assert run_kernel(1) == (1, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="It limits the size of files.")
def test_a_cache_that_cannot_be_written_neither_stops_a_run_nor_serves_old_code(run_kernel):
    # The index fits in this size, and the machine code does not.
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    assert [run_kernel(1), run_kernel(2, full_disk), run_kernel(2)] == [(1, 0), (2, 0), (2, 0)]
