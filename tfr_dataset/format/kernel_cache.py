"""The disk cache of compiled kernels.

It differs from numba's in three ways: it reads an installation that is not writable, it notices a
change in another file that a kernel depends on, and it loads without initializing the compiler.
That takes private parts of numba, whose version is therefore bounded.
tests/tfr_dataset/format/test_jit.py tests each assumption.
"""

import functools
import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator, NullCache
from numba.extending import is_jitted

_CACHED_MESSAGE = "Compiling kernels, which later runs reuse."
_UNCACHED_MESSAGE = (
    "Compiling kernels. Every run will, because no cache directory is writable. Run `tfr compile` "
    "as the owner of the installation, or set NUMBA_CACHE_DIR."
)


class _WritableCache(FunctionCache):
    """In NUMBA_CACHE_DIR, beside the source or in the user's cache: the first that is writable."""

    def _index_key(self, signature: object, codegen: object) -> tuple[object, ...]:
        return *super()._index_key(signature, codegen), _hash_dependencies(self._py_func)


class _InstalledCacheLocator(InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        """Accepts a directory that is not writable."""


class _InstalledCacheImplementation(CompileResultCacheImpl):
    _locator_classes = (_InstalledCacheLocator,)


class _InstalledCache(_WritableCache):
    """Beside the source, where `tfr compile` has left it. It is only read."""

    _impl_class = _InstalledCacheImplementation


class KernelCache(NullCache):
    """Loads and saves the machine code of `function`. It touches no file until the first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: object, context: object) -> object:
        """Returns the compiled kernel for `signature`, or None if it must be compiled."""
        # NUMBA_CACHE_DIR separates kernels that have other settings, such as bounds checks.
        if not numba.config.CACHE_DIR:
            with suppress(Exception):  # Unpickling a damaged file can raise any exception.
                if compiled := _InstalledCache(self._function)._load_overload(signature, context):
                    return compiled
        try:
            cache = _WritableCache(self._function)
        except RuntimeError:
            _log_once(_UNCACHED_MESSAGE)
            return None
        try:
            # The public `load_overload` first spends 0.3 s on initializing the compiler.
            if compiled := cache._load_overload(signature, context):
                return compiled
        except Exception:
            with suppress(OSError):
                cache.flush()  # Saving would otherwise read the damaged index again.
        _log_once(_CACHED_MESSAGE)
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        """Saves the `compiled` kernel, unless no directory is writable or the disk is full."""
        with suppress(Exception):
            _WritableCache(self._function).save_overload(signature, compiled)


@functools.cache
def _log_once(message: str) -> None:
    logging.getLogger("tfrecord_etl").info(message)


@functools.cache
def _hash_dependencies(function: Callable[..., Any]) -> str:
    """Hashes the constants and kernels that are compiled into `function`.

    Numba checks only the function's own file, so it would keep stale code after an upgrade.
    """
    return hashlib.sha256(repr(list(_list_dependencies(function))).encode()).hexdigest()


def _list_dependencies(function: Callable[..., Any]) -> Iterator[object]:
    code = function.__code__
    yield code.co_code, code.co_consts, code.co_names
    for name in code.co_names:
        value: Any = function.__globals__.get(name)
        if is_jitted(value):
            yield _hash_dependencies(value.py_func)
        elif isinstance(value, np.ndarray):
            yield value.dtype.str, value.shape, value.tobytes()
        elif isinstance(value, int | float | bytes | tuple | np.generic):
            yield value
