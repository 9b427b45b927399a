"""A lower bound on the time of any audio or video converter that uses Beam and these libraries.

    python -m benchmarks.peers.recording_floor INPUT_DIRECTORY OUTPUT_DIRECTORY

It imports Beam, converts the files on every core, and writes and flushes the results. A WAV file is
only copied. It reads no labels, builds no records, and neither shuffles nor reads back.
"""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import apache_beam  # noqa: F401
import numpy as np
import simplejpeg
import soundfile
import soxr

_SAMPLE_RATE = 16_000
_SHARD_COUNT = 8


def _convert_wav(path: Path) -> Iterator[bytes]:
    yield path.read_bytes()


def _convert_flac(path: Path) -> Iterator[bytes]:
    yield soundfile.read(path, dtype="int16")[0].data


def _convert_mp3(path: Path) -> Iterator[bytes]:
    samples = soxr.resample(*soundfile.read(path, dtype="float32"), _SAMPLE_RATE)
    yield (samples * 32767).astype(np.int16).data


def _convert_video(path: Path) -> Iterator[bytes]:
    import av

    reformatter = av.video.reformatter.VideoReformatter()
    with av.open(path) as container:
        container.streams.video[0].cctx.thread_count = 1
        for frame in container.decode(video=0):
            full_range_frame = reformatter.reformat(frame, format="yuvj420p", threads=1)
            planes = (
                np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
                for plane in full_range_frame.planes
            )
            yield simplejpeg.encode_jpeg_yuv_planes(*planes, quality=90)


_CONVERTER_BY_SUFFIX = {
    ".wav": _convert_wav,
    ".flac": _convert_flac,
    ".mp3": _convert_mp3,
    ".mp4": _convert_video,
}


def _write_shard(shard_path: Path, input_paths: list[Path]) -> None:
    with open(shard_path, "wb", buffering=1 << 20) as shard:
        for path in input_paths:
            shard.writelines(_CONVERTER_BY_SUFFIX[path.suffix](path))
        shard.flush()
        os.fsync(shard.fileno())


def main(input_directory: Path, output_directory: Path) -> None:
    output_directory.mkdir()
    paths = [path for path in input_directory.rglob("*") if path.suffix in _CONVERTER_BY_SUFFIX]
    shard_paths = [output_directory / str(index) for index in range(_SHARD_COUNT)]
    path_groups = [paths[index::_SHARD_COUNT] for index in range(_SHARD_COUNT)]
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        list(pool.map(_write_shard, shard_paths, path_groups))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
