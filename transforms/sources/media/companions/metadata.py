"""What the inputs of a run state about all companions of one name."""

from transforms.core.errors import ConversionError


class CompanionMetadata:
    """Collects one value for each companion name, such as the classes that the files use.

    Attributes:
        values: The value of each companion name that has one.
    """

    def __init__(self) -> None:
        self.values: dict[str, object] = {}
        self._sources: dict[str, str] = {}

    def declare_value(self, name: str, value: object, source: str) -> None:
        """Declares the picklable `value` that the file `source` gives for the companions `name`.

        Raises:
            ConversionError: If another file has given another value.
        """
        first_source = self._sources.setdefault(name, source)
        if self.values.setdefault(name, value) != value:
            raise ConversionError(
                f"{first_source} and {source} describe the {name} files differently. Make them "
                "agree, or leave one out with --exclude."
            )

    def merge(self, other: "CompanionMetadata") -> None:
        """Declares the values of `other`, and raises as `declare_value` does."""
        for name, value in other.values.items():
            self.declare_value(name, value, other._sources[name])
