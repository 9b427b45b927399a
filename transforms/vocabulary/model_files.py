"""Fetches the files of a Hugging Face tokenizer, from a local or remote directory or the Hub."""

import json
import posixpath
from collections.abc import Mapping
from typing import Any

from tfr_dataset import storage
from transforms.core.errors import ConversionError, UsageError
from transforms.core.extras import require_extra
from transforms.io.text import open_text

TOKENIZER_FILE = "tokenizer.json"
DEFAULT_TEMPLATE, TOOL_TEMPLATE = "default", "tool_use"
_CONFIG_FILE = "tokenizer_config.json"
_TEMPLATE_FILE = "chat_template.jinja"


def find_tokenizer_file(name: str) -> str | None:
    """Returns the tokenizer's path if `name` is a file or a directory, and otherwise None."""
    path = storage.absolute(name)
    if storage.stat(path):
        return path
    if storage.is_directory(path):
        return storage.join(path, TOKENIZER_FILE)
    return None


def list_config_paths(tokenizer_path: str) -> list[str]:
    """Returns where the configuration and the chat template of `tokenizer_path` would be."""
    directory = posixpath.dirname(tokenizer_path)
    return [storage.join(directory, name) for name in (_CONFIG_FILE, _TEMPLATE_FILE)]


def fetch_tokenizer(name: str) -> bytes:
    """Returns the content of a tokenizer's JSON file.

    Args:
        name: A file, a directory, or the name of a model on the Hugging Face Hub.

    Raises:
        ConversionError: `name` is none of these.
        UsageError: The `text` extra is not installed.
    """
    if path := find_tokenizer_file(name):
        return storage.read(path)
    require_extra("text", "A Hugging Face tokenizer")
    from huggingface_hub import hf_hub_download

    try:
        return storage.read(hf_hub_download(name, TOKENIZER_FILE))
    except Exception as error:  # the client raises its own errors and those of its HTTP library
        cause = str(error).strip().partition("\n")[0]
        raise ConversionError(
            f"hf:{name} is not a file or directory, and downloading its {TOKENIZER_FILE} from the "
            f"Hugging Face Hub failed ({cause}). Check the name, or pass the path of a "
            f"{TOKENIZER_FILE}."
        ) from None


def fetch_config(name: str) -> dict[str, Any]:
    """Returns the tokenizer_config.json beside the tokenizer `name`, or {} if there is none.

    Raises:
        ConversionError: The file is not a JSON object.
    """
    try:
        return {**json.loads(_fetch_optional_text(name, _CONFIG_FILE) or "{}")}
    except (ValueError, TypeError) as error:
        raise ConversionError(f"hf:{name}: {_CONFIG_FILE} is invalid ({error}).") from None


def get_special_tokens(config: Mapping[str, Any]) -> dict[str, str]:
    """Returns the tokens that `config` declares, by keys such as "eos_token"."""
    values = {key: value for key, value in config.items() if key.endswith("_token")}
    texts = {
        key: value.get("content") if isinstance(value, dict) else value
        for key, value in values.items()
    }
    return {key: text for key, text in texts.items() if isinstance(text, str)}


def fetch_templates(name: str, config: Mapping[str, Any]) -> dict[str, str]:
    """Returns the default chat template of the model `name`, and the one for tools if it has one.

    Args:
        name: As for `fetch_tokenizer`.
        config: The result of `fetch_config`.

    Raises:
        UsageError: The model has no chat template.
    """
    entry = _fetch_optional_text(name, _TEMPLATE_FILE) or config.get("chat_template")
    templates = {DEFAULT_TEMPLATE: entry}
    if isinstance(entry, list):
        entries = (item for item in entry if isinstance(item, dict))
        templates = {str(item.get("name")): item.get("template") for item in entries}
    sources = {
        key: source
        for key, source in templates.items()
        if key in (DEFAULT_TEMPLATE, TOOL_TEMPLATE) and isinstance(source, str)
    }
    if DEFAULT_TEMPLATE not in sources:
        raise UsageError(
            f"hf:{name} has no chat template in {_TEMPLATE_FILE} or {_CONFIG_FILE}. Pass the "
            "tokenizer of an instruction-tuned model, or add --chat_template FILE."
        )
    return sources


def build_chat_file(templates: Mapping[str, str], special_tokens: Mapping[str, str]) -> bytes:
    """Returns the file in which a dataset stores `templates` and the `special_tokens` they use."""
    used_tokens = {
        key: token
        for key, token in special_tokens.items()
        if any(key in source for source in templates.values())
    }
    content = {"templates": templates, "special_tokens": used_tokens}
    return json.dumps(content, indent=1, sort_keys=True).encode()


def read_text(path: str) -> str:
    """Returns the content of the text file at `path`, with LF as its line ending."""
    with open_text(path) as stream:
        return stream.read()


def _fetch_optional_text(name: str, file_name: str) -> str | None:
    if tokenizer_path := find_tokenizer_file(name):
        path = storage.join(posixpath.dirname(tokenizer_path), file_name)
        return read_text(path) if storage.stat(path) else None
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        return read_text(hf_hub_download(name, file_name))
    except EntryNotFoundError:
        return None
