"""The decorator for numba kernels, and the array operations that most kernels need.

Kernels release the GIL, so threads that call them run in parallel.

For speed, this module uses three private parts of numba: the `_nrt` option, and `_cache` and
`_compilation_chain_init_hook` of `Dispatcher`. The version of numba is therefore bounded, and
tests/tfr_dataset/format/test_jit.py tests each.
"""

import os
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from tfr_dataset.format.kernel_cache import KernelCache

Array = NDArray[Any]

# A process that is forked while another thread compiles would wait for this lock indefinitely.
os.register_at_fork(
    before=global_compiler_lock.acquire,
    after_in_parent=global_compiler_lock.release,
    after_in_child=global_compiler_lock.release,
)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiles a function with numba on first use, and caches the machine code on disk.

    Reference counting is disabled and calls between kernels are inlined, since either would cost
    more than the loops themselves. Array accesses are not bounds-checked.

    Args:
        function: A function that allocates nothing. Its callers pass in the output arrays.

    Returns:
        The compiled function, which Python code and other kernels can call.
    """
    compiled = numba.njit(nogil=True, _nrt=False, error_model="numpy", forceinline=True)(function)
    compiled._cache = KernelCache(function)
    # The hook searches every installed distribution for numba extensions, which no kernel uses.
    compiled._compilation_chain_init_hook = lambda: None
    return cast(F, compiled)


def as_readonly(array: Array) -> Array:
    """Returns a contiguous read-only view of `array`.

    Numba compiles a kernel again for each combination of writable and read-only arguments, so
    callers pass every input through this function.
    """
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def compute_offsets(sizes: Array) -> Array:
    """Returns the start of each consecutive span of these `sizes`, then the end of the last."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


@kernel
def copy_bytes(source: Array, target: Array) -> None:
    """Copies `source` to the start of `target`."""
    for i in range(len(source)):
        target[i] = source[i]


def gather_spans(data: Array, starts: Array, stops: Array) -> tuple[Array, Array]:
    """Concatenates byte spans.

    Args:
        data: A uint8 array.
        starts: The offset of each span in `data`.
        stops: The exclusive end of each span.

    Returns:
        The concatenated bytes, and the `len(starts) + 1` offsets of the spans in them.
    """
    offsets = compute_offsets(stops - starts)
    output = np.empty(offsets[-1], np.uint8)
    _copy_spans(as_readonly(data), as_readonly(starts), offsets, output)
    return output, offsets


@kernel
def _copy_spans(data: Array, starts: Array, offsets: Array, output: Array) -> None:
    for i in range(len(starts)):
        size = offsets[i + 1] - offsets[i]
        copy_bytes(data[starts[i] : starts[i] + size], output[offsets[i] :])
