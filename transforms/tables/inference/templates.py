"""Groups text cells by template: the text with its digits masked.

"12.50" and "37.25" both have the template "99.99". Every digit becomes 9, except a first digit
that is 0, which distinguishes 007 from a number.
"""

import numpy as np
import pyarrow as pa

from tfr_dataset.format.jit import Array, kernel
from transforms.core.arrow_lists import build_text_array, get_text_buffers
from transforms.tables.ascii_codes import NINE, ZERO

# A longer cell is plain text, and gets the one-byte template _LONG_TEXT_TEMPLATE.
_MAX_TEMPLATE_BYTES = 64
_LONG_TEXT_TEMPLATE = ord("x")
_HASH_MULTIPLIER = 0x5851F42D4C957F2D


def compute_templates(texts: pa.Array) -> tuple[pa.Array, Array]:
    """Returns the distinct templates of `texts`, and the index of each cell's template.

    The first template is the empty string, which null cells have too.
    """
    data, offsets = get_text_buffers(texts)
    template_data = np.empty(len(data), np.uint8)
    template_offsets = np.zeros(len(texts) + 2, np.int64)
    slots = np.zeros(2 << len(texts).bit_length(), np.int32)
    indices = np.zeros(len(texts), np.int32)
    count = _index_templates(data, offsets, template_data, template_offsets, slots, indices)
    if texts.null_count:  # The span of a null need not be empty.
        indices *= np.asarray(texts.is_valid())
    return build_text_array(template_data, template_offsets[: count + 1]), indices


@kernel
def _write_template(
    data: Array, start: int, stop: int, template_data: Array, position: int
) -> tuple[int, int]:
    """Writes the template of `data[start:stop]` at `position`. Returns its size and its hash."""
    if stop - start > _MAX_TEMPLATE_BYTES:
        template_data[position] = _LONG_TEXT_TEMPLATE
        return 1, _LONG_TEXT_TEMPLATE * _HASH_MULTIPLIER
    template_hash, has_seen_digit = 0, False
    for index in range(stop - start):
        byte = int(np.int64(data[np.uint64(start + index)]))
        is_digit = (byte >= ZERO) & (byte <= NINE)
        byte = NINE if is_digit & (has_seen_digit | (byte != ZERO)) else byte
        template_data[np.uint64(position + index)] = byte
        template_hash = (template_hash + byte) * _HASH_MULTIPLIER
        has_seen_digit |= is_digit
    return stop - start, template_hash


@kernel
def _index_templates(
    data: Array,
    offsets: Array,
    template_data: Array,
    template_offsets: Array,
    slots: Array,
    indices: Array,
) -> int:
    """Fills the last four arrays, and returns the number of templates.

    `slots` is a hash table of template indices, with linear probing. Zero marks an empty slot.
    """
    count = 1
    for cell in range(len(indices)):
        start, stop, position = offsets[cell], offsets[cell + 1], template_offsets[count]
        if start == stop:
            continue
        size, template_hash = _write_template(data, start, stop, template_data, position)
        slot = template_hash >> 32 & len(slots) - 1
        while slots[slot]:
            stored_start = template_offsets[slots[slot]]
            if template_offsets[slots[slot] + 1] - stored_start == size:
                index = 0
                while index < size and (
                    template_data[np.uint64(stored_start + index)]
                    == template_data[np.uint64(position + index)]
                ):
                    index += 1
                if index == size:
                    break
            slot = slot + 1 & len(slots) - 1
        if not slots[slot]:
            slots[slot] = count
            count += 1
            template_offsets[count] = position + size
        indices[cell] = slots[slot]
    return count
