"""Audio measurements, against NumPy on the samples that libsndfile decodes."""

import io

import numpy as np
import pytest
import soundfile

from tfr_dataset.features.wav import FLOAT_32, FLOAT_64, PCM_16, PCM_24, PCM_32, WavHeader
from transforms.features.audio_statistics import _measure_clip

SAMPLE_RATE, WINDOW_LENGTH, CHANNEL_COUNT = 1000, 20, 2
SUBTYPES = {
    PCM_16: "PCM_16",
    PCM_24: "PCM_24",
    PCM_32: "PCM_32",
    FLOAT_32: "FLOAT",
    FLOAT_64: "DOUBLE",
}


@pytest.mark.parametrize("sample_type", SUBTYPES, ids=SUBTYPES.values())
def test_measurements_equal_those_of_the_decoded_samples(sample_type):
    rng = np.random.default_rng(0)
    gains = rng.choice([0, 1e-4, 0.1, 2], 1200).repeat(WINDOW_LENGTH)[:, None]
    signal = (gains * rng.standard_normal((len(gains), CHANNEL_COUNT))).clip(-1, 1)
    stream = io.BytesIO()
    soundfile.write(stream, signal, SAMPLE_RATE, SUBTYPES[sample_type], "LITTLE", "RAW")
    header = WavHeader(SAMPLE_RATE, CHANNEL_COUNT, sample_type, len(signal))
    file = header.encode_header() + stream.getvalue()
    samples, _ = soundfile.read(io.BytesIO(file))
    window_powers = (samples**2).reshape(-1, WINDOW_LENGTH * CHANNEL_COUNT).mean(1)

    assert _measure_clip(header, memoryview(file)) == pytest.approx(
        (
            24,
            10 * np.log10(window_powers.mean()),
            100 * (abs(samples) >= 1 - 2**-15).mean(),
            100 * (window_powers < 1e-6).mean(),
        )
    )
