"""The readers that return TensorFlow tensors, and the export of SavedModels.

Compare tensors with `tf.equal` in this package: inside a `tf.Graph`, `==` compares identities.
"""

try:
    import tensorflow  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("This requires the extra `tensorflow`: pip install 'tfrecord-etl[tensorflow]'")
    raise
