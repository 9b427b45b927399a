"""Inputs of any number of items, with tiny images, in each layout that is read in its own way."""

import io
import json
import struct
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

_SIDE = 32
_ROWS_PER_ITEM = 20
_ITEMS_PER_PARQUET_FILE = 40
_ITEMS_PER_INNER_TAR = 25
_ITEMS_PER_SHARD = 40
_OBJECTS_PER_IMAGE = 7
_POLYGON_LENGTH = 48

type _Files = Iterator[tuple[str, bytes]]


class InputKind(NamedTuple):
    """One layout of the input.

    Attributes:
        pipeline: The module under `pipelines`.
        generate_files: Yields the name and content of each file, given the number of items.
        flags: The flags that it needs.
        input_name: The file to pass as `--input`, or "" for the directory.
    """

    pipeline: str
    generate_files: Callable[[int], _Files]
    flags: tuple[tuple[str, str], ...] = ()
    input_name: str = ""

    def write_input(self, directory: Path, item_count: int) -> int:
        """Writes `item_count` items to `directory`, and returns their size in bytes."""
        byte_count = 0
        for name, content in self.generate_files(item_count):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            byte_count += (directory / name).write_bytes(content)
        return byte_count


def _generate_images(count: int, name_format: str = "{index:07}.png") -> _Files:
    rng = np.random.default_rng(0)
    for index in range(count):
        stream = io.BytesIO()
        Image.fromarray(rng.integers(0, 256, (_SIDE, _SIDE, 3), np.uint8)).save(stream, "PNG")
        yield name_format.format(index=index, label="ab"[index % 2]), stream.getvalue()


def _add_sidecars(suffix: str, text: str) -> Callable[[int], _Files]:
    def generate_files(count: int) -> _Files:
        for name, content in _generate_images(count):
            yield name, content
            yield name.removesuffix(".png") + suffix, text.encode()

    return generate_files


def _encode_tar(files: Iterable[tuple[str, bytes]]) -> bytes:
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, content in files:
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return stream.getvalue()


def _generate_webdataset(count: int) -> _Files:
    yield "shard-000.tar", _encode_tar(_add_sidecars(".txt", "a caption")(count))


def _generate_shards(count: int) -> _Files:
    files = _add_sidecars(".txt", "a caption")(count)
    for index, shard_files in enumerate(batched(files, 2 * _ITEMS_PER_SHARD, strict=False)):
        yield f"shard-{index:05}.tar", _encode_tar(shard_files)


def _generate_nested_tars(count: int) -> _Files:
    images = list(_generate_images(count))
    inner_tars = (
        (f"class{start}.tar", _encode_tar(images[start : start + _ITEMS_PER_INNER_TAR]))
        for start in range(0, count, _ITEMS_PER_INNER_TAR)
    )
    yield "train.tar", _encode_tar(inner_tars)


def _generate_zip(count: int) -> _Files:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in _generate_voc(count):
            archive.writestr(name, content)
    yield "voc.zip", stream.getvalue()


def _generate_manifest(count: int) -> _Files:
    yield from _generate_images(count, "images/{index:07}.png")
    rows = (f"images/{index:07}.png,{'ab'[index % 2]}\n" for index in range(count))
    yield "labels.csv", "".join(["path,label\n", *rows]).encode()


def _generate_parquet(count: int) -> _Files:
    rows = [
        {"image": {"bytes": content, "path": name}, "label": index % 2}
        for index, (name, content) in enumerate(_generate_images(count))
    ]
    for index, file_rows in enumerate(batched(rows, _ITEMS_PER_PARQUET_FILE, strict=False)):
        stream = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(file_rows), stream)
        yield f"images-{index:05}.parquet", stream.getvalue()


def _generate_coco(count: int) -> _Files:
    yield from _generate_images(count)
    rng = np.random.default_rng(0)
    images = [
        {"id": index, "file_name": f"{index:07}.png", "width": _SIDE, "height": _SIDE}
        for index in range(count)
    ]
    annotations = [
        {
            "segmentation": [rng.uniform(2, 20, _POLYGON_LENGTH).round(2).tolist()],
            "image_id": index % count,
            "bbox": [2, 2, 18, 18],
            "category_id": 1,
            "id": index,
        }
        for index in range(count * _OBJECTS_PER_IMAGE)
    ]
    categories = [{"id": 1, "name": "cat"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    yield "instances.json", json.dumps(document).encode()


def _generate_json_lines(count: int) -> _Files:
    ids = np.random.default_rng(0).integers(0, 30_000, (count * _ROWS_PER_ITEM, 24)).tolist()
    yield "rows.jsonl", "".join(json.dumps({"ids": row}) + "\n" for row in ids).encode()


def _generate_csv(count: int) -> _Files:
    rows = (
        f'{index},"Review {index}, with a line break\nand {"many " * 20}words",{"ab"[index % 2]}\n'
        for index in range(count * _ROWS_PER_ITEM)
    )
    yield "rows.csv", "".join(["number,text,label\n", *rows]).encode()


def _generate_idx(count: int) -> _Files:
    count *= _ROWS_PER_ITEM
    pixels = np.random.default_rng(0).bytes(count * 28 * 28)
    labels = bytes(index % 10 for index in range(count))
    yield "train-images-idx3-ubyte", struct.pack(">4I", 0x803, count, 28, 28) + pixels
    yield "train-labels-idx1-ubyte", struct.pack(">2I", 0x801, count) + labels


_generate_voc = _add_sidecars(
    ".xml",
    "<annotation>"
    + "<object><name>cat</name><bndbox><xmin>2</xmin><ymin>2</ymin><xmax>20</xmax><ymax>20</ymax>"
    "</bndbox></object>" * 3 + "</annotation>",
)
_LABELME_SHAPE = {"label": "cat", "points": [[2, 2], [20, 20]], "shape_type": "rectangle"}
_IMAGES, _SEQUENCES = "images_to_tfr", "sequences_to_tfr"
_SPLITS = (("splits", "train=0.8,test=0.2"),)

INPUT_KINDS = {
    "classes": InputKind(_IMAGES, lambda count: _generate_images(count, "{label}/{index}.png")),
    "directories": InputKind(
        _IMAGES, lambda count: _generate_images(count, "{label}/take{index}/{index}.png")
    ),
    "no_suffix": InputKind(_IMAGES, lambda count: _generate_images(count, "{label}/{index}")),
    "voc": InputKind(_IMAGES, _generate_voc),
    "yolo": InputKind(_IMAGES, _add_sidecars(".txt", "0 0.5 0.5 0.25 0.25\n" * 3)),
    "labelme": InputKind(
        _IMAGES, _add_sidecars(".json", json.dumps({"shapes": [_LABELME_SHAPE] * 3}))
    ),
    "captions": InputKind(_IMAGES, _add_sidecars(".txt", "a caption"), (("text_as", "caption"),)),
    "webdataset": InputKind(_IMAGES, _generate_webdataset),
    "shards": InputKind(_IMAGES, _generate_shards),
    "nested_tars": InputKind(_IMAGES, _generate_nested_tars, input_name="train.tar"),
    "zip": InputKind(_IMAGES, _generate_zip, input_name="voc.zip"),
    "manifest": InputKind(_IMAGES, _generate_manifest, input_name="labels.csv"),
    "parquet": InputKind(_IMAGES, _generate_parquet, _SPLITS),
    "coco": InputKind(_IMAGES, _generate_coco),
    "json_lines": InputKind(_SEQUENCES, _generate_json_lines, _SPLITS),
    "csv": InputKind(_SEQUENCES, _generate_csv, (*_SPLITS, ("stratify", "label"))),
    "idx": InputKind("mnist_to_tfr", _generate_idx),
}
