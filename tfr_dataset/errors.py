"""The exceptions raised while a dataset is read."""

# Completes a sentence whose subject is the feature that needs tf.Transform.
TRANSFORM_EXTRA_REQUIRED = (
    "requires tf.Transform, which has no build for Python versions after 3.13. "
    "Under Python 3.13, install the extra `transform`: pip install 'tfrecord-etl[transform]'"
)


class DatasetError(Exception):
    """A dataset is missing, corrupt or not the expected one. The message gives the remedy."""


class RecordError(DatasetError):
    """One record of a batch is invalid. The caller that knows the file adds its path.

    Attributes:
        index: The index of the record within the batch.
        problem: The rest of a sentence that starts with "record N", such as "is corrupt".
    """

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(index, problem)
        self.index = index
        self.problem = problem

    def __str__(self) -> str:
        return f"record {self.index} {self.problem}"
