"""An input that is scanned in many tasks has the items of one that is scanned whole."""

import io
import random
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from xxhash import xxh3_128_hexdigest

from tests.image_fixtures import create_archive
from transforms.core.errors import ConversionError
from transforms.io.archive_parts import TarPart
from transforms.sources.media import input_listing
from transforms.sources.media.layouts.manifest import table_scans
from transforms.sources.media.scan_stage import ScanInputs
from transforms.tables.readers import parquet

JPEG_HEAD = b"\xff\xd8\xff"


def generate_samples(generator, max_size=2000):
    """Some names need a further header, and some files have no suffix."""
    files = {}
    for index in range(30):
        stem = f"{index:02}" + "x" * generator.choice([0, 120])
        content = JPEG_HEAD + generator.randbytes(generator.randrange(max_size))
        files[stem + generator.choice([".jpg", ".jpg", ".image"])] = content
        files[f"{stem}.cls"] = str(index % 3).encode()
    return files


def generate_nested_tars(generator):
    inner_tars = {
        f"c{index}.tar": create_archive("tar", generate_samples(generator)) for index in range(3)
    }
    return create_archive("tar", {"README": b"text", **inner_tars})


def generate_false_headers(generator):
    samples = generate_samples(generator)
    return create_archive(
        "tar", {"a.jpg": create_archive("tar", samples)[:-12_000], "a.cls": b"0", **samples}
    )


@pytest.mark.parametrize(
    ("generate_archive", "is_predictable"),
    [
        (lambda generator: create_archive("tar", generate_samples(generator)), True),
        (
            lambda generator: create_archive(
                "tar", generate_samples(generator), tarfile.GNU_FORMAT
            ),
            True,
        ),
        (lambda generator: create_archive("zip", generate_samples(generator)), True),
        (generate_nested_tars, True),
        (lambda generator: create_archive("tar", generate_samples(generator, 30_000)), False),
        (lambda generator: create_archive("tar", generate_samples(generator)) * 2, False),
        (generate_false_headers, False),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_parts_of_an_archive(index_items, monkeypatch, generate_archive, is_predictable, seed):
    files = {"a.tar": generate_archive(random.Random(seed))}

    def list_items():
        indexed = index_items(files, "@a.tar", exclude="1*")
        items = [(item.file._replace(source="", path=""), item.labels) for item in indexed.items]
        return items, indexed.index.input_usage.excluded_files.count

    expected = list_items()
    part_limits, save_listing = [], ScanInputs._save_listing

    def record_listing(step, task):
        part_limits.append(task.part.limit if isinstance(task.part, TarPart) else id(task))
        return save_listing(step, task)

    monkeypatch.setattr(ScanInputs, "_save_listing", record_listing)
    monkeypatch.setattr(input_listing, "MAX_TASK_BYTES", 10_000)
    assert list_items() == expected
    assert len(part_limits) >= 3
    assert not is_predictable or len(set(part_limits)) == len(part_limits)


@pytest.mark.parametrize("offset", [0, 30_000, 60_000])
def test_corrupt_header_in_any_part_raises(index_items, monkeypatch, offset):
    monkeypatch.setattr(input_listing, "MAX_TASK_BYTES", 10_000)
    content = bytearray(create_archive("tar", generate_samples(random.Random(0))))
    content[content.index(b"ustar", offset + 512) - 200] ^= 1
    for damaged in (content, content[: offset + 700]):
        with pytest.raises(ConversionError, match=r"a\.tar: the archive is truncated or corrupt"):
            index_items({"a.tar": bytes(damaged)}, "@a.tar")


def test_loose_sidecars_in_several_tasks(index_items, monkeypatch):
    monkeypatch.setattr(input_listing, "MAX_TASK_FILES", 7)
    files = generate_samples(random.Random(0))
    expected = [(name, int(name[:2]) % 3) for name in files if not name.endswith(".cls")]
    assert index_items(files).tabulate("labels") == expected


def test_ranges_of_a_parquet_file_are_hashed(index_items, monkeypatch):
    monkeypatch.setattr(parquet, "PART_BYTES", 1000)
    monkeypatch.setattr(table_scans, "RANGE_BYTES", 3000)
    contents = [JPEG_HEAD + random.Random(index).randbytes(300) for index in range(50)]
    table = pa.table({"image": contents, "label": ["a", "b"] * 25, "score": range(50)})
    stream = io.BytesIO()
    pq.write_table(table, stream, row_group_size=4)
    items = index_items({"a.parquet": stream.getvalue()}, splits="train=0.5,test=0.5").items
    assert [(item.split_key, item.labels, item.passthrough_values) for item in items] == [
        (xxh3_128_hexdigest(content), "ab"[index % 2], {"score": index})
        for index, content in enumerate(contents)
    ]
