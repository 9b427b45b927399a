"""References take the place of records in the shuffle, and give the same shards."""

import os
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines import images_to_tfr
from tests.image_fixtures import create_archive, create_noise_image, encode_image, write_files
from tests.oracles import read_records, read_shard_bytes
from tests.runner_fixtures import IN_PROCESS_DATAFLOW
from tfr_dataset.format.framing import Records
from tfr_dataset.schema import Feature, Schema
from transforms import ConversionError
from transforms.core.batch import FileValue
from transforms.core.example_encoder import encode_examples
from transforms.execution.shuffle import record_spiller
from transforms.execution.shuffle.record_references import (
    replace_with_references,
    resolve_references,
)

SCHEMA = Schema("example", tuple(Feature(key, "bytes") for key in ("a", "content", "z")))
OPTIONAL_BYTES = st.none() | st.binary(max_size=200)


def encode_with_references(path, rows):
    """Writes the `content` of the rows that have `is_stored` to `path`, after one other byte."""
    content, values = b"-", {}
    for index, row in enumerate(rows):
        if row["is_stored"] and row["content"] is not None:
            values[index] = FileValue("content", str(path), len(content))
            content += row["content"]
    path.write_bytes(content)
    records = encode_examples(pa.Table.from_pylist(rows), SCHEMA)
    return records, replace_with_references(records, values) if values else records


@settings(max_examples=50)
@given(
    st.lists(
        st.fixed_dictionaries(
            {"is_stored": st.booleans()} | dict.fromkeys(("a", "content", "z"), OPTIONAL_BYTES)
        ),
        min_size=1,
        max_size=8,
    )
)
def test_references_resolve_to_their_records(tmp_path, rows):
    records, entries = encode_with_references(tmp_path / os.fsdecode(b"caf\xe9"), rows)
    resolved = resolve_references(entries)
    assert resolved.data.tobytes() == records.data.tobytes()
    assert resolved.offsets.tolist() == records.offsets.tolist()


def test_empty_record_is_not_a_reference():
    records = Records.from_payloads([b""])
    assert resolve_references(records) is records


@pytest.mark.parametrize("content", [b"-other", b"-va", None], ids=["same_size", "cut", "deleted"])
def test_changed_file_is_named(tmp_path, content):
    path = tmp_path / "file"
    _, entries = encode_with_references(path, [{"content": b"value", "is_stored": True}])
    path.unlink()
    if content:
        path.write_bytes(content)
    with pytest.raises(ConversionError, match=f"{path} was modified, replaced or deleted"):
        resolve_references(entries)


def write_photos(directory, container):
    """Writes six large PNGs, a small one and a BMP. Returns the input's path and the large ones."""
    large_files = {
        f"{index % 2}/{index}.png": encode_image(create_noise_image(150, 150, index), "PNG")
        for index in range(6)
    }
    files = large_files | {
        "0/small.png": encode_image(create_noise_image(), "PNG"),
        "1/converted.bmp": encode_image(create_noise_image(80, 80), "BMP"),
    }
    if container == "directory":
        return write_files(directory, files), large_files
    directory.mkdir()
    if container == "tar":
        (directory / "photos.tar").write_bytes(create_archive("tar", files))
    else:
        with zipfile.ZipFile(directory / "photos.zip", "w", zipfile.ZIP_STORED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    return directory / f"photos.{container}", large_files


@pytest.fixture
def spill_sizes(monkeypatch):
    sizes, write_spill = [], record_spiller.write_record_spill

    def write_measured_spill(path, records, buckets):
        sizes.append(len(records.data))
        return write_spill(path, records, buckets)

    monkeypatch.setattr(record_spiller, "write_record_spill", write_measured_spill)
    return sizes


@pytest.mark.parametrize("container", ["directory", "tar", "zip"])
def test_unchanged_files_are_not_spilled(tmp_path, spill_sizes, container):
    input_path, large_files = write_photos(tmp_path / "in", container)
    images_to_tfr.run(input=input_path, output=tmp_path / "out")
    stored_images = {record["image/encoded"][0] for record in read_records(tmp_path / "out")}
    assert len(stored_images) == 8
    assert stored_images > set(large_files.values())
    assert 0 < sum(spill_sizes) < min(map(len, large_files.values()))


def test_group_by_key_carries_the_bytes_and_gives_the_same_shards(tmp_path, spill_sizes):
    input_path, large_files = write_photos(tmp_path / "in", "directory")
    flags = {"input": input_path, "num_shards": 3, "compression": "gzip"}
    images_to_tfr.run(output=tmp_path / "grouped", runner=IN_PROCESS_DATAFLOW, **flags)
    assert sum(spill_sizes) > sum(map(len, large_files.values()))
    images_to_tfr.run(output=tmp_path / "local", **flags)
    assert read_shard_bytes(tmp_path / "local") == read_shard_bytes(tmp_path / "grouped")
