"""`--json` prints exactly one object, whatever the outcome."""

import json

import pytest

from pipelines import mnist_to_tfr
from tests import oracles
from tests.mnist_fixtures import generate_digits, write_idx_pair


@pytest.fixture
def run_command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    write_idx_pair(tmp_path / "digits", *generate_digits(20))
    (tmp_path / "flags.toml").write_text('input = "digits"\njson = true')

    def run(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            mnist_to_tfr.command.main(arguments)
        return exit_info.value.code, json.loads(capfd.readouterr().out)

    return run


def test_result_describes_the_dataset(run_command, tmp_path):
    _, preview = run_command("--config=flags.toml", "--dry_run")
    assert not (tmp_path / "output").exists()
    exit_status, result = run_command("--config=flags.toml")
    assert (exit_status, result["ok"], result["action"]) == (0, True, "published")
    assert result["splits"]["train"]["records"] == len(oracles.read_records(result["output"])) == 20
    assert result["fingerprint"] == oracles.read_manifest(result["output"])["fingerprint"]
    assert (preview["action"], preview["splits"]) == ("dry_run", result["splits"])


def test_result_describes_an_append(run_command):
    results = [run_command("--config=flags.toml", "--append")[1] for _ in range(2)]
    actual = [(result["action"], result["version"], result["added_records"]) for result in results]
    assert actual == [("appended", 1, 20), ("unchanged", 1, 0)]
    _, preview = run_command("--config=flags.toml", "--append", "--dry_run")
    assert (preview["action"], "splits" in preview) == ("dry_run", False)


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_message"),
    [
        (["--json", "--input=missing"], 1, "missing does not exist"),
        (["--seed=x", "--json"], 2, "--seed: invalid value"),
        (["--run_date=x", "--json=true"], 2, "--run_date: invalid value"),
        (["--json", "photos"], 2, "--json: invalid value"),
        (["--config=missing.toml", "--json"], 1, "missing.toml"),
        (["--config=flags.toml", "--num_shard=2"], 2, "Did you mean --num_shards?"),
    ],
)
def test_error_is_an_object(run_command, arguments, expected_status, expected_message):
    exit_status, result = run_command(*arguments)
    assert (exit_status, result["ok"]) == (expected_status, False)
    assert expected_message in result["error"]
    assert (result["error_type"] == "UsageError") == (expected_status == 2)
