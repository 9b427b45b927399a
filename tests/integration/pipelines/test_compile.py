"""`tfr compile` uses every kernel that valid input needs."""

import subprocess
import sys

import pytest

KERNELS_FOR_DAMAGED_FILES = {"_find_header", "_count_coded_bits"}
# A kernel that only other kernels call is not loaded by itself.
PROGRAM = """
import importlib

from numba.extending import is_jitted
from pipelines import tfr
from transforms.core.project import PROJECT_ROOT

assert tfr.run(["compile"]) == 0
kernels = set()
for package in "transforms", "tfr_dataset":
    for path in (PROJECT_ROOT / package).rglob("*.py"):
        if "@kernel" in path.read_text():
            name = ".".join(path.relative_to(PROJECT_ROOT).with_suffix("").parts)
            kernels.update(filter(is_jitted, vars(importlib.import_module(name)).values()))
for function in [kernel.py_func for kernel in kernels]:
    callees = map(function.__globals__.get, function.__code__.co_names)
    kernels.difference_update(filter(is_jitted, callees))
print(*(kernel.__name__ for kernel in kernels if not kernel.signatures))
"""


@pytest.mark.slow
def test_compile_covers_the_kernels():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    assert set(result.stdout.splitlines()[-1].split()) == KERNELS_FOR_DAMAGED_FILES
