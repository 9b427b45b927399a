"""Source locations of rows, stored as an Arrow table with the columns "file" and "line".

"line" counts from 1. In a binary format it is the row number.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tfr_dataset.format.jit import Array


def build_locations(path: str, line_numbers: Array) -> pa.Table:
    """Returns the locations of the rows at `line_numbers` of the file at `path`."""
    return build_multi_file_locations([path], [len(line_numbers)], line_numbers)


def build_multi_file_locations(
    paths: Sequence[str], row_counts: Sequence[int], line_numbers: Array
) -> pa.Table:
    """Returns the locations of consecutive rows from several files.

    Args:
        paths: The files, in row order.
        row_counts: The number of rows from each file.
        line_numbers: The line number of each row within its file.
    """
    file_indices = np.repeat(np.arange(len(paths), dtype=np.int32), row_counts)
    # A file name may contain bytes that are not UTF-8, which an Arrow string cannot store.
    escaped_paths = [path.encode(errors="backslashreplace").decode() for path in paths]
    files = pa.DictionaryArray.from_arrays(file_indices, escaped_paths)
    return pa.table({"file": files, "line": line_numbers})


def format_locations(locations: pa.Table, rows: Sequence[int]) -> list[str]:
    """Returns the entries of `locations` at the indices `rows`, each as "FILE:LINE"."""
    selected = locations.take(np.array(rows, np.int64))
    files = selected["file"].cast(pa.large_string()).to_pylist()
    return [
        f"{file}:{line}" for file, line in zip(files, selected["line"].to_pylist(), strict=True)
    ]


def format_location(locations: pa.Table, row: int) -> str:
    """Returns the entry of `locations` at index `row` as "FILE:LINE"."""
    return f"{locations['file'][row].as_py()}:{locations['line'][row].as_py()}"
