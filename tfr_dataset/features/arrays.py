"""The feature type of float, multi-band and multi-page images."""

from dataclasses import replace
from typing import Any, ClassVar

from tfr_dataset.features.array_ops import ArrayOps, Tensor
from tfr_dataset.features.base import NameAllocator, SchemaView
from tfr_dataset.features.field import Field
from tfr_dataset.features.rasters import (
    SNIPPET_RESIZE_NEAREST,
    EncodedRasterType,
    get_snippet_shape,
)
from tfr_dataset.format.feature import Feature, Shape

NPY_HEADER_BYTES = 128
_NPY_PREFIX_BYTES = 10  # The magic number, the version and the header's length.

_SNIPPET_DECODE_ARRAY = r"""def decode_array(file, shape, dtype):
    header, data = tf.strings.substr(file, 10, 118), tf.strings.substr(file, 128, -1)
    sizes = tf.strings.split(tf.strings.regex_replace(header, r"(?s).*\((.*)\).*", r"\1"), ", ")
    stored_shape = tf.ensure_shape(tf.strings.to_number(sizes, tf.int32), [len(shape)])
    values = tf.bitcast(tf.reshape(tf.io.decode_raw(data, tf.uint8), [-1, dtype.size]), dtype)
    return resize_nearest(tf.reshape(values, stored_shape), shape)
"""
_SNIPPET_DECODE_STACKS = '''\
def decode_stacks(files, shape, dtype):
    """Decodes multi-page arrays, and pads them to the largest number of pages."""

    def decode_or_fill(file):
        blank = lambda: tf.zeros([1, *shape[1:]], dtype)
        pages = tf.cond(file == "", blank, lambda: decode_array(file, shape, dtype))
        return tf.ensure_shape(pages, shape)

    spec = tf.RaggedTensorSpec(shape, dtype, ragged_rank=0)
    return tf.map_fn(decode_or_fill, files, fn_output_signature=spec).to_tensor()
'''


class ArrayType(EncodedRasterType):
    """A .npy file with shape [height, width, bands] or [pages, height, width, bands].

    The file is little-endian and in C order, with a header of 128 bytes. Resizing does not
    interpolate, because that would spread NaN and no-data values and round wide dtypes.
    """

    meaning = "array"
    is_media = True
    decodes_in_place = True
    raster_axes = (-3, -2)
    snippet_functions: ClassVar[dict[str, str]] = {
        "resize_nearest": SNIPPET_RESIZE_NEAREST,
        "decode_array": _SNIPPET_DECODE_ARRAY,
    }

    def get_signature(self, feature: Feature) -> dict[str, Any]:
        return super().get_signature(feature) | {"image_rank": len(self.get_file_shape(feature))}

    def create_field(
        self, feature: Feature, schema: SchemaView, allocate_name: NameAllocator
    ) -> Field | None:
        field = super().create_field(feature, schema, allocate_name)
        if field is None or not _has_variable_page_count(field):
            return field
        return replace(field, length_name=allocate_name(f"{field.name}_length"), max_length=0)

    def decode_file(self, ops: ArrayOps, feature: Feature, file: Tensor) -> Tensor:
        return decode_npy_file(ops, feature, file, self.get_file_shape(feature))

    def get_tfmd_fields(self, feature: Feature) -> dict[str, Any]:
        comment = f"a .npy file of {feature.pixel_dtype} with shape {self.get_file_shape(feature)}"
        return {"annotation": {"comment": [comment]}}

    def get_snippet_expression(self, field: Field, parsed_expression: str) -> str:
        if not _has_variable_page_count(field):
            return super().get_snippet_expression(field, parsed_expression)
        dtype = field.feature.pixel_dtype
        return f"decode_stacks({parsed_expression}, {get_snippet_shape(field)}, tf.{dtype})"

    def get_snippet_functions(self, field: Field) -> dict[str, str]:
        if not _has_variable_page_count(field):
            return super().get_snippet_functions(field)
        return self.snippet_functions | {"decode_stacks": _SNIPPET_DECODE_STACKS}


def decode_npy_file(ops: ArrayOps, feature: Feature, file: Tensor, shape: Shape) -> Tensor:
    """Decodes one .npy `file` of `feature`, whose array has `shape`, with the backend of `ops`."""
    if ops.backend == "tensorflow":
        return _decode_with_tensorflow(feature, file, shape)
    import numpy as np

    # np.load would spend longer on the header than on the values.
    header = bytes(file[:NPY_HEADER_BYTES])
    sizes = header[header.index(b"(") + 1 : header.index(b")")].split(b",")
    values = np.frombuffer(file, feature.pixel_dtype, offset=NPY_HEADER_BYTES)
    if not (values.flags.writeable and values.flags.aligned):
        values = values.copy()
    return values.reshape([int(size) for size in sizes])


def _decode_with_tensorflow(feature: Feature, file: Tensor, shape: Shape) -> Tensor:
    import numpy as np
    import tensorflow as tf

    dtype = tf.as_dtype(feature.pixel_dtype)
    type_code = np.dtype(feature.pixel_dtype).str[1:]
    sizes_pattern = ", ".join([r"\d+"] * len(shape))
    header_pattern = (
        rf"{{'descr': '[<|]{type_code}', 'fortran_order': False, "
        rf"'shape': \(({sizes_pattern})\), }} *\n"
    )
    header = tf.strings.substr(file, _NPY_PREFIX_BYTES, NPY_HEADER_BYTES - _NPY_PREFIX_BYTES)
    # A served model receives its files from clients.
    message = (
        f"{feature.name!r} must be a .npy file of {feature.pixel_dtype} in C order, with "
        f"{len(shape)} axes. Its header is:"
    )
    is_valid = tf.strings.regex_full_match(header, header_pattern)
    # These run for every record. `tf.debugging.Assert` and `tf.strings.split` add dozens of ops.
    with tf.control_dependencies([tf.raw_ops.Assert(condition=is_valid, data=[message, header])]):
        shape_text = tf.strings.regex_replace(header[None], header_pattern, r"\1")
        sizes = tf.raw_ops.StringSplitV2(input=shape_text, sep=", ").values
        stored_shape = tf.ensure_shape(tf.strings.to_number(sizes, tf.int64), [len(shape)])
        # decode_raw does not support every dtype.
        data = tf.io.decode_raw(file, tf.uint8)[NPY_HEADER_BYTES:]
        values = tf.bitcast(tf.reshape(data, [-1, dtype.size]), dtype)
    return tf.ensure_shape(tf.reshape(values, stored_shape), shape)


def _has_variable_page_count(field: Field) -> bool:
    return None in field.output_shape[:-3]
