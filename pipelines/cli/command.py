"""Exposes a conversion pipeline as a command and as a Python function."""

import gc
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from pipelines.cli import console
from pipelines.cli.config_file import apply_config_file
from pipelines.cli.flags import format_arguments, is_json_requested, parse_arguments
from pipelines.cli.json_output import format_json_error, format_json_result
from tfr_dataset.format.manifest import Manifest
from transforms.core.errors import ConversionError, StorageError
from transforms.core.formatting import escape_control_characters
from transforms.core.options import Options
from transforms.core.summary_text import find_version

if TYPE_CHECKING:
    from transforms.runners.dry_run import DatasetPreview
    from transforms.sources.base import Source


@dataclass(frozen=True)
class Command[O: Options]:
    """A pipeline's two entry points: `run` for Python and `main` for the command line.

    Attributes:
        module_name: The module that `python -m` runs, for the usage text.
        description: The text at the top of `--help`.
        options_type: The dataclass whose fields are the pipeline's flags.
        create_source: Returns the pipeline's source. It is called only after the flags have been
            parsed, so it may import slow modules.
    """

    module_name: str
    description: str
    options_type: type[O]
    create_source: Callable[[], "Source[O]"]

    def run(self, **flags: object) -> Manifest | None:
        """Runs the pipeline.

        Args:
            **flags: The pipeline's flags and Beam's, without dashes. True sets a switch, a list
                repeats the flag, and a dict stands for `a=1,b=2`.

        Returns:
            The manifest of the published dataset. None for a Dataflow job that is not awaited,
            and for a dry run, which prints its result.

        Raises:
            ConversionError: The flags or the data are invalid, or the run failed.
        """
        arguments = format_arguments(self.options_type, flags)
        with _translate_os_errors(), apply_config_file(self.options_type, arguments) as arguments:
            _, run_conversion = self._prepare_conversion(arguments)
            return run_conversion()

    def main(self, arguments: Sequence[str] | None = None, program_name: str = "") -> NoReturn:
        """Runs the pipeline with progress output, prints a summary or the error, and exits.

        Args:
            arguments: The command line without the program name. Defaults to `sys.argv[1:]`.
            program_name: The command, as `--help` shows it. Defaults to `python -m MODULE`.
        """
        if arguments is None:
            arguments = sys.argv[1:]
        try:
            with (
                _translate_os_errors(),
                apply_config_file(self.options_type, arguments) as arguments,
            ):
                self._convert_and_print(arguments, program_name)
        except ConversionError as error:
            _exit_with_error(error, arguments)
        except KeyboardInterrupt:
            _exit_with_error(InterruptError(), arguments)
        sys.exit(0)

    def _convert_and_print(self, arguments: Sequence[str], program_name: str) -> None:
        as_json = is_json_requested(arguments)
        previews: list[DatasetPreview] = []
        with console.Console():
            with _pause_gc():
                options, run_conversion = self._prepare_conversion(arguments, program_name)
            previous_version = find_version(options.output) if options.append else 0
            # A user's preprocessing_fn may print.
            with redirect_stdout(sys.stderr if as_json else sys.stdout):
                manifest = run_conversion(show_preview=previews.append)
        if as_json:
            manifest = previews[0].manifest if previews else manifest
            print(format_json_result(options, manifest, previous_version))
        elif previews:
            print(previews[0])
        elif manifest:
            summary = console.format_summary(manifest, options.output, previous_version)
            print(escape_control_characters(summary))

    def _prepare_conversion(
        self, arguments: Sequence[str], program_name: str = ""
    ) -> tuple[O, Callable[..., Manifest | None]]:
        """Parses the flags and does the imports. Returns the options and the conversion to call."""
        options, beam_arguments = parse_arguments(
            self.options_type,
            arguments,
            program_name=program_name or f"python -m {self.module_name}",
            description=self.description,
        )
        options = options.resolve()
        # Imported after parsing so that `--help` and usage errors do not load Beam.
        from transforms.runners.launch import convert

        return options, partial(convert, self.create_source(), options, beam_arguments)


class InterruptError(ConversionError):
    """The user interrupted the command."""

    exit_status = 128 + signal.SIGINT

    def __init__(self) -> None:
        super().__init__("Interrupted. Run the same command to resume.")


def _exit_with_error(error: ConversionError, arguments: Sequence[str]) -> NoReturn:
    print(f"Error: {escape_control_characters(str(error))}", file=sys.stderr)
    if is_json_requested(arguments):
        print(format_json_error(error))
    sys.exit(error.exit_status)


@contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError.from_os_error(error) from None


@contextmanager
def _pause_gc() -> Iterator[None]:
    """Disables garbage collection in the block, then exempts the objects that exist from it.

    Imports create long-lived objects, and scanning them takes a third of a small run's time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
