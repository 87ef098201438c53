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


def test_a_cached_kernel_notices_a_change_in_another_file(tmp_path):
    package = tmp_path / "rulecraft"
    shutil.copytree(ROOT / "rulecraft" / "kernels", package / "kernels")
    shutil.copy(ROOT / "rulecraft" / "errors.py", package)
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(
        "from rulecraft.inner import STEP\nfrom rulecraft.kernels import kernel\n"
        "@kernel\ndef step():\n    return STEP\n"
    )
    script = "from rulecraft.outer import step; print(step(), len(step.stats.cache_hits))"

    def run(constant):
        (package / "inner.py").write_text(f"STEP = {constant}\n")
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
