"""The source's work files and batches have bounded sizes."""

from transforms.sources.sequences import parse_stage, source
from transforms.tables.readers import text_blocks


def record_calls(monkeypatch, module, name):
    """Returns the list that receives the arguments of each call of `module.name`."""
    function, calls = getattr(module, name), []

    def record_call(*arguments):
        calls.append(arguments)
        return function(*arguments)

    monkeypatch.setattr(module, name, record_call)
    return calls


def test_rows_with_long_keys_are_encoded_in_several_batches(convert, monkeypatch):
    monkeypatch.setattr(source, "UNIT_BYTES", 1000)
    calls = record_calls(monkeypatch, source, "add_derived_columns")
    key = "k" * 100
    result = convert({"a.csv": "\n".join([key, *map(str, range(35))])})
    assert [len(table) for table, _ in calls] == [9, 9, 9, 8]
    assert result.read_column(key) == list(range(35))


def test_rejects_are_spread_over_work_files(convert, monkeypatch):
    for module in (parse_stage, text_blocks):
        monkeypatch.setattr(module, "MAX_BATCH_ROWS", 10)
    calls = record_calls(monkeypatch, parse_stage, "save_checkpoint")
    result = convert({"a.jsonl": '{"id": 1}\n' * 5 + "{broken\n" * 30}, max_rejected=0.9)
    assert [sum(len(batch.rejects) for batch in batches) for _, batches in calls] == [5, 10, 10, 5]
    assert [int(reject["source"].rpartition(":")[2]) for reject in result.rejects] == [
        *range(6, 36)
    ]
