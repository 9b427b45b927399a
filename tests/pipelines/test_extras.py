"""A command whose extra is missing says which to install, and that extra exists."""

import re
import sys
import tomllib

import pytest

from pipelines import tfr

SEQUENCES = "convert sequences --input=rows.csv"
CASES = [
    ("audio", "soxr", "convert audio --input=."),
    ("video", "av", "convert video --input=."),
    ("export", "array_record", "export dataset --format=array_record --output=export"),
    ("dask", "distributed", f"{SEQUENCES} --runner=DaskRunner"),
    ("text", "tokenizers", f"{SEQUENCES} --tokenize=text=hf:tokenizer.json"),
    ("transform", "tensorflow_transform", f"{SEQUENCES} --preprocessing_fn=module:function"),
    ("gcp", "tfr_dataset.storage.gcs", "inspect gs://bucket/dataset"),
    (
        "gcp",
        "apache_beam.runners.dataflow.internal.apiclient",
        f"{SEQUENCES} --runner=DataflowRunner",
    ),
]


@pytest.mark.parametrize(("extra", "module_name", "command"), CASES)
def test_missing_extra_is_named(extra, module_name, command, tmp_path, monkeypatch, capfd, request):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("text,count\nhello,1\n")
    (tmp_path / "tokenizer.json").write_text("{}")
    monkeypatch.setitem(sys.modules, module_name, None)
    with pytest.raises(SystemExit) as exit_info:
        sys.exit(tfr.run(command.split()))
    assert exit_info.value.code in (1, 2)
    assert re.search(rf"pip install '\S+\[{extra}\]'", capfd.readouterr().err)
    project = tomllib.loads((request.config.rootpath / "pyproject.toml").read_text())["project"]
    assert extra in project["optional-dependencies"]
