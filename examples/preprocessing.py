"""Three functions for --preprocessing_fn. Each takes a batch of raw features, by their keys.

tfr samples
tfr convert images --input samples/photos --preprocessing_fn examples/preprocessing.py:images
"""

import tensorflow as tf
import tensorflow_transform as tft


def images(inputs):
    """Returns 32x32 thumbnails, standardized by the mean and variance of the train split."""

    def decode_thumbnail(encoded):
        image = tf.io.decode_image(encoded, channels=3, expand_animations=False)
        return tf.image.resize(image, (32, 32), antialias=True)

    pixels = tf.map_fn(
        decode_thumbnail, inputs["image/encoded"], fn_output_signature=tf.TensorSpec((32, 32, 3))
    )
    return {"image": tft.scale_to_z_score(pixels), "label": inputs["image/class/label"]}


def table(inputs):
    """Converts floats to z-scores and text to ids. Missing values stay missing."""
    outputs = dict(inputs)  # an unchanged feature keeps its meaning and its vocabulary
    for key, values in inputs.items():
        if values.dtype == tf.float32:
            outputs[key] = tft.scale_to_z_score(values)
        elif values.dtype == tf.string and not key.endswith("/float64"):
            outputs[key] = tft.compute_and_apply_vocabulary(
                values, num_oov_buckets=1, vocab_filename=key
            )
    return outputs


def tokens(inputs):
    """Converts tokens to lower case, then to ids. Tokens that are rare in train share one id."""
    words = tf.ragged.map_flat_values(tf.strings.lower, inputs["tokens"], encoding="utf-8")
    ids = tft.compute_and_apply_vocabulary(
        words, frequency_threshold=2, num_oov_buckets=1, vocab_filename="tokens"
    )
    return {**inputs, "tokens": ids}
