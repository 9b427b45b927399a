"""The assumptions about numba's private API. Run these before raising its version bound."""

import runpy
import tempfile
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import entrypoints
from numba.core.caching import IndexDataCacheFile
from numba.core.errors import NumbaError

from tfr_dataset.format import kernel_cache
from tfr_dataset.format.jit import gather_spans, kernel


def add_one(value):
    return value + 1


def allocate_array(size):
    return len(np.empty(size))


@pytest.fixture(autouse=True)
def use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def test_cached_kernel_loads_without_initializing_the_compiler(monkeypatch):
    """Depends on `_cache`, `_compilation_chain_init_hook` and `FunctionCache._load_overload`."""
    assert kernel(add_one)(1) == 2
    reloaded = kernel(add_one)
    monkeypatch.setattr(reloaded.targetctx, "refresh", lambda: pytest.fail("refresh was called"))
    monkeypatch.setattr(entrypoints, "init_all", lambda: pytest.fail("init_all was called"))
    assert reloaded(2) == 3
    assert reloaded.stats.cache_hits.total() == 1


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("content", [b"", b"\x80\x05damaged"])
def test_damaged_cache_is_compiled_and_written_again(tmp_path, pattern, content):
    kernel(add_one)(1)
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(content)
    assert kernel(add_one)(2) == 3
    reloaded = kernel(add_one)
    assert reloaded(3) == 4
    assert reloaded.stats.cache_hits.total() == 1


def test_kernel_runs_if_its_cache_cannot_be_written(monkeypatch):
    def fail_to_open(*arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", fail_to_open)
    assert kernel(add_one)(1) == 2


def test_reference_counting_is_disabled():
    """Depends on the `_nrt` option. Without the runtime, an allocation does not compile."""
    assert numba.njit(allocate_array)(3) == 3
    with pytest.raises(NumbaError):
        kernel(allocate_array)(3)


def test_gather_spans_concatenates_in_the_requested_order():
    data = np.frombuffer(b"abcdef", np.uint8)
    output, offsets = gather_spans(data, np.array([4, 1, 0]), np.array([6, 1, 3]))
    assert (output.tobytes(), offsets.tolist()) == (b"efabc", [0, 2, 2, 5])


def test_first_compilation_is_announced_once(caplog):
    kernel_cache._log_once.cache_clear()
    with caplog.at_level("INFO", "tfrecord_etl"):
        assert (kernel(add_one)(1), kernel(add_one)(1.5)) == (2, 2.5)
    assert caplog.messages == ["Compiling kernels, which later runs reuse."]


@pytest.fixture
def load_installed_kernel(tmp_path, monkeypatch):
    """Returns a function that imports a kernel anew, as another process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user_cache"))
    path = tmp_path / "installation" / "module.py"
    path.parent.mkdir()
    path.write_text("def compute(value):\n    return convert(value) + OFFSET + TABLE[0]\n")

    def load_kernel(convert=add_one, offset=0, table=(0,)):
        imported = {"convert": kernel(convert), "OFFSET": offset, "TABLE": np.array(table)}
        return kernel(runpy.run_path(path, imported, run_name=__name__)["compute"])

    return load_kernel


def make_read_only(monkeypatch, directory):
    """Fails numba's test for write access, since permission bits do not restrict root."""
    create_file = tempfile.TemporaryFile

    def create_file_if_writable(dir):
        if Path(dir).is_relative_to(directory):
            raise PermissionError(dir)
        return create_file(dir=dir)

    monkeypatch.setattr(tempfile, "TemporaryFile", create_file_if_writable)


def test_read_only_installation_uses_its_kernels(load_installed_kernel, tmp_path, monkeypatch):
    load_installed_kernel()(1)
    make_read_only(monkeypatch, "/")
    function = load_installed_kernel()
    assert (function(2), function.stats.cache_hits.total()) == (3, 1)
    assert not (tmp_path / "user_cache").exists()


def test_read_only_installation_compiles_once_for_each_user(
    load_installed_kernel, tmp_path, monkeypatch
):
    make_read_only(monkeypatch, tmp_path / "installation")
    load_installed_kernel()(1)
    function = load_installed_kernel()
    assert (function(2), function.stats.cache_hits.total()) == (3, 1)
    assert not list((tmp_path / "installation").rglob("*.nbi"))


def test_compiling_without_a_cache_names_the_remedy(load_installed_kernel, monkeypatch, caplog):
    kernel_cache._log_once.cache_clear()
    make_read_only(monkeypatch, "/")
    with caplog.at_level("INFO", "tfrecord_etl"):
        assert load_installed_kernel()(1) == 2
    assert "NUMBA_CACHE_DIR" in caplog.text


def add_two(value):
    return value + 2


@pytest.mark.parametrize("change", [{"convert": add_two}, {"offset": 1}, {"table": (1,)}])
def test_change_in_another_file_invalidates_the_cache(load_installed_kernel, change):
    assert load_installed_kernel()(1) == 2
    assert load_installed_kernel(**change)(1) == 3
