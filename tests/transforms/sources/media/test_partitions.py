"""Tasks index the inputs whose samples lie together, and leave the others to one worker.

`index_items` checks that either way the index equals that of the whole input.
"""

import io
import json
import logging
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.image_fixtures import create_archive
from transforms.core.errors import ConversionError
from transforms.sources.media import input_listing, work_units
from transforms.sources.media.index_stage import IndexInputs
from transforms.sources.media.listing_segments import Segment
from transforms.sources.media.partitions import PARTITION_FILES, RootListing

JPEG_HEAD = b"\xff\xd8\xff"
SPLITS = "train=0.5,test=0.5"


def generate_samples(numbers, prefix=""):
    files = {}
    for number in numbers:
        files[f"{prefix}{number:03}.jpg"] = JPEG_HEAD + bytes(number)
        files[f"{prefix}{number:03}.json"] = json.dumps({"label": number % 3, "url": "a"}).encode()
        files[f"{prefix}{number:03}.txt"] = f"caption {number} of many".encode()
    return files


def generate_shards(name_format, archive_format="tar"):
    return {
        name_format.format(index): create_archive(
            archive_format, generate_samples(range(index, 20, 4))
        )
        for index in range(4)
    }


def generate_classes(prefix=""):
    return {f"{prefix}{label}/{index}.jpg": JPEG_HEAD for label in "abc" for index in range(6)}


def encode_parquet(**columns):
    stream = io.BytesIO()
    pq.write_table(pa.table(columns), stream, row_group_size=4)
    return stream.getvalue()


def generate_tables(last_score=1):
    names = ["test-0", "train-0", "train-1", "validation-0"]
    return {
        f"data/{name}.parquet": encode_parquet(
            image=[JPEG_HEAD + f"{name}{row}".encode() for row in range(8)],
            label=[f"{name[-1]}{row % 2}" for row in range(8)],
            score=[last_score if name == names[-1] else 1] * 8,
        )
        for name in names
    }


def generate_linked_shards():
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        link = tarfile.TarInfo("999.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, "000.jpg"
        archive.addfile(link)
    return generate_shards("shard-{:03}.tar") | {"shard-999.tar": stream.getvalue()}


@pytest.fixture
def whole_runs(monkeypatch):
    """A list with an element for each time that an input is indexed whole."""
    runs, index_whole_input = [], IndexInputs._index_whole_input
    monkeypatch.setattr(work_units, "MAX_CHUNK_ITEMS", 7)
    monkeypatch.setattr(
        IndexInputs, "_index_whole_input", lambda step: runs.append(0) or index_whole_input(step)
    )
    return runs


SHARD_TABLES = {f"{index:05}.parquet": encode_parquet(url=["a"]) for index in range(4)}
SHARD_STATISTICS = {f"{index:05}_stats.json": b"{}" for index in range(4)}


@pytest.mark.parametrize(
    ("files", "flags", "item_count"),
    [
        (generate_shards("shard-{:03}.tar"), {"splits": SPLITS}, 20),
        (generate_shards("train-{:03}.tar") | generate_shards("val-{:03}.tar"), {}, 40),
        (generate_shards("shard-{:03}.tar.gz", "tar.gz"), {}, 20),
        (generate_shards("{:05}.tar") | SHARD_TABLES | SHARD_STATISTICS, {}, 20),
        (generate_shards("shard-{:03}.tar") | {"sizes.json": b"[5]", "z.md": b"a"}, {}, 20),
        (generate_shards("shard-{:03}.tar"), {"format": "flat", "exclude": "001.*"}, 19),
        (generate_samples(range(20)), {"text_as": "caption"}, 20),
        (generate_samples(range(20)) | {"0045.cls": b"1"}, {"text_as": "caption"}, 21),
        (generate_classes(), {"splits": SPLITS}, 18),
        (generate_classes("train/") | generate_classes("val/"), {"exclude": "1.jpg"}, 30),
        (generate_tables(), {}, 32),
        (generate_tables(), {"splits": SPLITS, "split_by": "label"}, 32),
    ],
)
def test_tasks_index_the_input(index_items, whole_runs, files, flags, item_count):
    assert len(index_items(files, **flags).items) == item_count
    assert len(whole_runs) == 1  # For the expected index.


def test_tasks_index_the_parts_of_a_sorted_archive(index_items, whole_runs, monkeypatch):
    monkeypatch.setattr(input_listing, "MAX_TASK_BYTES", 10_000)
    items = index_items(
        {"a.tar": create_archive("tar", generate_samples(range(20)))}, "@a.tar"
    ).items
    assert [item.labels for item in items] == [number % 3 for number in range(20)]
    assert len(whole_runs) == 1


def test_tasks_index_several_inputs(index_items, whole_runs):
    files = generate_classes("x/") | generate_classes("y/")
    items = index_items(files, ["val=@x", "train=@y"]).items
    assert [item.split for item in items] == ["train"] * 18 + ["val"] * 18
    assert len(whole_runs) == 1


@pytest.mark.parametrize(
    ("files", "input_paths", "reason"),
    [
        (generate_tables(last_score=0.5), "@", "disagree on the type of the column 'score'"),
        (generate_samples(range(9)) | generate_classes("z/"), "@", "disagree on the format"),
        (generate_linked_shards(), "@", "an archive has links"),
        (
            {f"{name}/{index}.png": b"a" for name in ("images", "masks") for index in range(9)},
            "@",
            "named like the masks",
        ),
        (
            generate_classes() | {"labels.csv": b"path\na/0.jpg\n"},
            "@",
            "a manifest refers to other files",
        ),
        (
            generate_classes("x/") | {f"y/a/{name}/0.jpg": JPEG_HEAD for name in "pq"},
            ["train=@x", "val=@y"],
            "a class encloses all directories",
        ),
    ],
)
def test_one_worker_indexes_the_input(index_items, whole_runs, caplog, files, input_paths, reason):
    with caplog.at_level(logging.INFO):
        index_items(files, input_paths, text_as="caption")
    assert reason in caplog.text
    assert len(whole_runs) == 2


def test_unused_file_is_compared_with_the_items_of_all_partitions(index_items):
    files = generate_shards("shard-{:03}.tar") | {"z.lst": b"see 004.jpg"}
    with pytest.raises(ConversionError, match=r"z\.lst is not used, but it names items"):
        index_items(files)


def test_unsorted_segments_are_not_read_by_many_partitions():
    def create_segment(first_name, last_name):
        return Segment("", 0, first_name, last_name, first_name, 0, PARTITION_FILES, {"": 1})

    def count_reads(segments):
        partitions = RootListing(segments, ("", "")).list_partitions(0)
        return len(partitions), sum(len(partition.segments) for partition in partitions)

    names = [f"{index:02}" for index in range(50)]
    assert count_reads([create_segment(name, f"{name}z") for name in names]) == (50, 50)
    assert count_reads([create_segment(name, "z") for name in names]) == (1, 50)
