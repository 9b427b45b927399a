"""Reads a video that is a directory of image files."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from functools import partial

from tfr_dataset import storage
from transforms.core.errors import InvalidItemError
from transforms.features.image_files import JPEG_MAGIC
from transforms.io.input_file import FileReference, InputFileReader
from transforms.sources.images.codec.encoding import ImageEncoding
from transforms.sources.images.codec.normalize import normalize_image
from transforms.sources.video.notices import REENCODED_FRAMES_COUNTER
from transforms.sources.video.timeline import EncodedFrame, TimedFrame


class FrameFileReader:
    """Reads the frames of one directory. A JPEG file that needs no change is stored as it is."""

    def __init__(self, encoding: ImageEncoding, counters: Counter[str]) -> None:
        """Re-encodes other files with `encoding`, and counts them in `counters`."""
        self._encoding = encoding
        self._counters = counters
        self._first_size: tuple[int, int] | None = None

    def read_frames(
        self, files: Sequence[FileReference], frame_rate: float
    ) -> Generator[TimedFrame]:
        """Yields `files` in order, as frames of which `frame_rate` make a second."""
        with InputFileReader() as reader:
            read_file = reader.read_if_allowed
            if files[0].layers:  # Archive members share the reader's open streams.
                contents: Iterator[bytes] = map(read_file, files)
            else:
                contents = storage.map_concurrently(files[0].path, read_file, files)
            for index, (file, data) in enumerate(zip(files, contents, strict=True)):
                encode = partial(self._encode_frame, file, data)
                yield TimedFrame(index / frame_rate, (index + 1) / frame_rate, encode)

    def _encode_frame(self, file: FileReference, data: bytes) -> EncodedFrame:
        encoding = self._encoding
        if data.startswith(JPEG_MAGIC):
            encoding = ImageEncoding(max_side=encoding.max_side)
        try:
            image = normalize_image(data, encoding)
        except InvalidItemError as error:
            raise InvalidItemError(error.reason, f"{file.source}: {error.detail}") from None
        if image.format != "jpeg":
            raise InvalidItemError(
                "other pixel type",
                f"{file.source} has more than 8 bits, which a JPEG frame cannot store. Convert "
                "the frames with the image pipeline.",
            )
        self._first_size = self._first_size or image.upright_size
        if image.upright_size != self._first_size:
            sizes = ["x".join(map(str, size)) for size in (image.upright_size, self._first_size)]
            raise InvalidItemError(
                "frames differ in size",
                f"{file.source} is {sizes[0]}, but the first frame is {sizes[1]}. Resize it, or "
                "leave it out with --exclude.",
            )
        self._counters[REENCODED_FRAMES_COUNTER] += bool(image.changes)
        return EncodedFrame(image.data, image.size)
