"""The exceptions of a conversion. A message names the file, position, cause and remedy."""

from typing import Self


class ConversionError(Exception):
    """The data is invalid or the run failed, and nothing was published.

    Attributes:
        exit_status: The exit status of a command that fails with this error.
    """

    exit_status = 1


class UsageError(ConversionError):
    """The flags are invalid."""

    exit_status = 2


class StorageError(ConversionError):
    """A file could not be read or written. Finished work is kept, and a rerun resumes from it."""

    @classmethod
    def from_os_error(cls, error: OSError) -> Self:
        """Returns an error that gives the path and cause of `error`, and says how to resume."""
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return cls(f"{cause.rstrip('.')}. Fix the problem and run the same command again.")


class InputChangedError(ConversionError):
    """An input file is no longer the one that the run id covers."""

    @classmethod
    def from_path(cls, path: str) -> Self:
        """Returns the error for the file `path`."""
        return cls(
            f"{path} was modified, replaced or deleted during the run, so the records could mix "
            "two versions of it. Run the same command again once the input is complete."
        )


class OutputConflictError(ConversionError):
    """The output directory belongs to another run or dataset, so this run leaves it unchanged."""


class InvalidItemError(Exception):
    """One input item cannot be converted. The source reports it as a reject, and continues.

    Attributes:
        reason: A short fixed category, by which rejects are counted.
        detail: The cause and the remedy for this item.
    """

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"
