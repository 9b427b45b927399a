"""Parses command lines into `Options`. Keyword arguments go through the same parser."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass
from datetime import date
from typing import Any, NoReturn

from pipelines.cli import date_templates
from tfr_dataset import storage
from transforms.core.errors import UsageError
from transforms.core.flag_parsers import parse_boolean
from transforms.core.keyword_options import create_options, format_flag_values
from transforms.core.options import Options, is_path_flag, list_flag_fields


@dataclass(frozen=True)
class FlagDescription:
    """What a launcher, such as a Flex Template, needs to know about one flag.

    Attributes:
        name: The flag's name without dashes.
        help_text: The text that `--help` shows, including the default value.
        is_switch: Whether the flag takes no value, or else true or false.
        is_repeatable: Whether the flag may be passed more than once.
        choices: The allowed values, or an empty tuple if they are not restricted to a list.
    """

    name: str
    help_text: str
    is_switch: bool = False
    is_repeatable: bool = False
    choices: tuple[str, ...] = ()


# These are not fields of Options: they only change how flags are parsed and results are printed.
_RUN_DATE_FLAG = FlagDescription(
    "run_date",
    "the date that {date}, {date-1} or {date:%Y/%m/%d} refers to in a path "
    "(default: today, in UTC)",
)
_CONFIG_FLAG = FlagDescription(
    "config", "a TOML file with flags as its keys; the command line overrides it"
)
_JSON_FLAG = FlagDescription(
    "json", "print the summary, or the error, as one JSON object", is_switch=True
)


class _FlagParser(argparse.ArgumentParser):
    """Raises UsageError where argparse would print the usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.removeprefix('argument ').rstrip('.')}.")


def describe_flags(options_type: type[Options]) -> list[FlagDescription]:
    """Returns the flags of the pipeline that has these options, in the order of `--help`."""
    option_flags = map(_describe_field, list_flag_fields(options_type))
    return [*option_flags, _RUN_DATE_FLAG, _CONFIG_FLAG, _JSON_FLAG]


def build_parser(
    options_type: type[Options],
    *,
    program_name: str = "",
    description: str = "",
    run_date: date | None = None,
) -> argparse.ArgumentParser:
    """Builds a parser with a flag for each field of an options dataclass, and the command's own.

    Args:
        options_type: The dataclass. Its fields are declared with `define_flag`.
        program_name: The command, as `--help` shows it.
        description: The text at the top of `--help`.
        run_date: The date for placeholders in path flags. Defaults to today, in UTC.

    Returns:
        A parser that raises UsageError, and sets no attribute for a field whose flag is absent.
    """
    parser = _FlagParser(
        prog=program_name,
        usage="%(prog)s [flags]",
        description=description,
        epilog="Beam's own options, such as --runner, pass through.",
        allow_abbrev=False,
    )
    run_date = run_date or date_templates.get_current_date()
    for field in list_flag_fields(options_type):
        _add_field_argument(parser, field, run_date)
    _add_command_arguments(parser)
    return parser


def parse_arguments[O: Options](
    options_type: type[O],
    arguments: Sequence[str],
    *,
    program_name: str = "",
    description: str = "",
) -> tuple[O, list[str]]:
    """Parses a pipeline's command line.

    Args:
        options_type: The dataclass whose fields are the pipeline's flags.
        arguments: The command line without the program name.
        program_name: The command, as `--help` shows it.
        description: The text at the top of `--help`.

    Returns:
        The options, and the unrecognized arguments, which are left for Beam.

    Raises:
        UsageError: A flag has an invalid value.
    """
    # --run_date is parsed first because the path flags depend on it, wherever it appears.
    command_flags, other_arguments = parse_command_flags(arguments)
    parser = build_parser(
        options_type,
        program_name=program_name,
        description=description,
        run_date=command_flags.run_date,
    )
    namespace, beam_arguments = parser.parse_known_args(other_arguments)
    values = {name: value for name, value in vars(namespace).items() if name not in command_flags}
    for flag in describe_flags(options_type):
        if flag.is_repeatable and flag.name in values:
            values[flag.name] = tuple(values[flag.name])
    return create_options(options_type, values), beam_arguments


def parse_command_flags(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """Returns the values of `--run_date`, `--config` and `--json`, and the other `arguments`.

    Raises:
        UsageError: One of those flags has an invalid value.
    """
    parser = _FlagParser(add_help=False, allow_abbrev=False)
    _add_command_arguments(parser)
    return parser.parse_known_args(arguments)


def is_json_requested(arguments: Sequence[str]) -> bool:
    """Returns the value of `--json` in `arguments`, even if another flag is invalid."""
    parser = _FlagParser(add_help=False, allow_abbrev=False)
    parser.add_argument(f"--{_JSON_FLAG.name}", **_get_switch_settings())
    try:
        return bool(parser.parse_known_args(arguments)[0].json)
    except UsageError:  # `--json` is followed by a value that is neither true nor false.
        return True


def format_arguments(options_type: type[Options], flags: Mapping[str, object]) -> list[str]:
    """Converts keyword arguments to a command line.

    Args:
        options_type: The dataclass whose fields are the pipeline's flags. Other flags are Beam's.
        flags: Values by flag name. True sets a switch, and False omits one of Beam's.
            `format_flag_values` describes other values.

    Returns:
        One `--name` or `--name=value` argument for each value.
    """
    descriptions = {flag.name: flag for flag in describe_flags(options_type)}
    arguments = []
    for name, value in flags.items():
        flag = descriptions.get(name, FlagDescription(name, "", is_repeatable=True))
        if value is True:
            arguments.append(f"--{name}")
        elif value is not False or flag.is_switch:
            texts = format_flag_values(value, is_repeatable=flag.is_repeatable)
            arguments += [f"--{name}={text}" for text in texts]
    return arguments


def _describe_field(field: Field[Any]) -> FlagDescription:
    is_switch = field.default is False
    help_text = field.metadata["help"]
    if not is_switch and field.default not in ((), "", None):
        help_text += f" (default: {field.default!r})"
    return FlagDescription(
        name=field.name,
        help_text=help_text,
        is_switch=is_switch,
        is_repeatable=field.default == (),
        choices=tuple(map(str, field.metadata["argparse"].get("choices", ()))),
    )


def _add_field_argument(parser: argparse.ArgumentParser, field: Field[Any], run_date: date) -> None:
    def parse_value(text: str) -> object:
        value = field.metadata["parse"](text)
        if not is_path_flag(field) or not date_templates.has_placeholder(text):
            return value
        if storage.glob(getattr(value, "path", value)):
            return value  # An existing path is taken as written.
        return field.metadata["parse"](date_templates.expand_date_templates(text, run_date))

    flag = _describe_field(field)
    settings: dict[str, Any]
    if flag.is_switch:
        settings = _get_switch_settings()
    else:
        settings = {
            "action": "append" if flag.is_repeatable else "store",
            "type": make_argument_type(parse_value),
            **field.metadata["argparse"],
        }
    parser.add_argument(
        f"--{flag.name}", default=argparse.SUPPRESS, help=_escape_help(flag), **settings
    )


def _add_command_arguments(parser: argparse.ArgumentParser) -> None:
    def add_argument(flag: FlagDescription, **settings: Any) -> None:
        parser.add_argument(f"--{flag.name}", help=_escape_help(flag), **settings)

    add_argument(_RUN_DATE_FLAG, type=make_argument_type(date.fromisoformat), metavar="YYYY-MM-DD")
    add_argument(_CONFIG_FLAG, metavar="FILE")
    add_argument(_JSON_FLAG, **_get_switch_settings())


def _get_switch_settings() -> dict[str, Any]:
    parse_switch = make_argument_type(parse_boolean)
    return {"nargs": "?", "const": True, "type": parse_switch, "metavar": "true|false"}


def _escape_help(flag: FlagDescription) -> str:
    """argparse applies %-formatting to help texts."""
    return flag.help_text.replace("%", "%%")


def make_argument_type[T](parse_value: Callable[[str], T]) -> Callable[[str], T]:
    """Wraps `parse_value` so that argparse shows its error message and not a generic one."""

    def parse_argument(text: str) -> T:
        try:
            return parse_value(text)
        except (ValueError, OSError) as error:
            raise argparse.ArgumentTypeError(f"invalid value {text!r}: {error}") from None

    return parse_argument
