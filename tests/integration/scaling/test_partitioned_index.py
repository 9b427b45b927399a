"""On a runner like Dataflow, tasks index and select media items, and give the local bytes."""

from pipelines import images_to_tfr
from tests.image_fixtures import create_archive, create_noise_image, encode_image, write_files
from tests.oracles import read_manifest, read_shard_bytes
from tests.runner_fixtures import IN_PROCESS_DATAFLOW
from transforms.execution import task_results
from transforms.sources.media import partitions, selection_stage, work_units
from transforms.sources.media.index_stage import IndexInputs


def generate_shard(numbers):
    files = {}
    for number in numbers:
        files[f"{number:02}.png"] = encode_image(create_noise_image(8, 8, number), "PNG")
        files[f"{number:02}.cls"] = str(number % 3)
        files[f"{number:02}.txt"] = f"caption {number}"
    return create_archive("tar", files)


def test_shards_equal_those_of_a_local_run(tmp_path, monkeypatch):
    shards = {f"shard-{start:03}.tar": generate_shard(range(start, 25, 5)) for start in range(5)}
    flags = {"input": write_files(tmp_path / "in", shards), "name": "a", "limit": 20}
    monkeypatch.setattr(work_units, "MAX_CHUNK_ITEMS", 7)
    images_to_tfr.run(output=tmp_path / "local", **flags)

    monkeypatch.setattr(partitions, "PARTITION_FILES", 1)
    monkeypatch.setattr(selection_stage, "_UNITS_PER_TASK", 1)
    monkeypatch.setattr(task_results, "FAN_IN", 2)
    monkeypatch.delattr(IndexInputs, "_index_whole_input")
    images_to_tfr.run(output=tmp_path / "tasks", runner=IN_PROCESS_DATAFLOW, **flags)

    assert read_shard_bytes(tmp_path / "tasks") == read_shard_bytes(tmp_path / "local")
    expected, actual = (read_manifest(tmp_path / name) for name in ("local", "tasks"))
    assert actual["fingerprint"] == expected["fingerprint"]
    assert actual["counts"]["written"] == 20
