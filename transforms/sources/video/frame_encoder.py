"""Converts decoded frames to the JPEG files that show them as a player would."""

import struct
import threading
from collections import Counter
from functools import lru_cache

import av
import numpy as np
import simplejpeg
from av.filter import Graph
from av.video.reformatter import ColorTrc

from transforms.core.errors import InvalidItemError
from transforms.sources.images.codec.encoding import ImageEncoding
from transforms.sources.video.notices import (
    ANAMORPHIC_COUNTER,
    HDR_COUNTER,
    RESIZED_FRAMES_COUNTER,
    ROTATED_COUNTER,
)

_HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
_MAX_SIDE = 16_384


class FrameEncoder:
    """Encodes the frames of one video. They stay in YCbCr, which is also what JPEG stores.

    Attributes:
        size: The width and height of every result.
    """

    def __init__(
        self,
        first_frame: av.VideoFrame,
        pixel_aspect_ratio: float,
        encoding: ImageEncoding,
        counters: Counter[str],
    ) -> None:
        """Prepares to encode `first_frame` and those after it.

        Args:
            first_frame: Determines the size and the orientation.
            pixel_aspect_ratio: The width of a pixel, divided by its height.
            encoding: The maximum size and the JPEG quality.
            counters: Receives the counts that `list_notices` reports.

        Raises:
            InvalidItemError: If the frames are too large, or not rotated by a right angle.
        """
        width = max(round(first_frame.width * pixel_aspect_ratio), 1)
        self._scaled_size = encoding.get_stored_size((width, first_frame.height))
        if max(self._scaled_size) > _MAX_SIDE:
            raise InvalidItemError(
                "too large",
                f"its frames are {width}x{first_frame.height}, and a side may have at most "
                f"{_MAX_SIDE:,} pixels. Pass --max_side.",
            )
        self._orientation_filters = _list_orientation_filters(first_frame)
        is_transposed = "transpose" in self._orientation_filters
        self.size = self._scaled_size[::-1] if is_transposed else self._scaled_size
        self._quality = encoding.jpeg_quality
        self._counters = counters
        # The creating thread's graphs outlive the threads that encode one video.
        self._get_graph, self._graph_lock = _graph_cache.get_graph, _graph_cache.lock
        self._input_size = (first_frame.width, first_frame.height)
        counters[ROTATED_COUNTER] = bool(self._orientation_filters)
        counters[ANAMORPHIC_COUNTER] = width != first_frame.width
        counters[HDR_COUNTER] = first_frame.color_trc in _HDR_TRANSFERS

    def encode_frame(self, frame: av.VideoFrame) -> bytes:
        """Returns `frame` as a JPEG file of `size`. Several threads may call it at once."""
        source = (
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1000"
            f":colorspace={frame.colorspace}:range={frame.color_range}"
        )
        scaling = self._describe_scaling(frame)
        is_resized = (frame.width, frame.height) != self._input_size
        with self._graph_lock:
            self._counters[RESIZED_FRAMES_COUNTER] += is_resized
            graph = self._get_graph(source, scaling, self._orientation_filters)
            graph.vpush(frame)
            converted_frame = graph.vpull()
        planes = (
            np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
            for plane in converted_frame.planes
        )
        return bytes(simplejpeg.encode_jpeg_yuv_planes(*planes, quality=self._quality))

    def _describe_scaling(self, frame: av.VideoFrame) -> str:
        width, height = self._scaled_size
        scaling = f"{width}:{height}:flags=bicubic:out_color_matrix=bt601:out_range=full"
        if frame.color_trc in _HDR_TRANSFERS:
            return f"{scaling}:out_transfer=bt709:out_primaries=bt709:intent=perceptual"
        return scaling


def _build_graph(source: str, scaling: str, orientation_filters: tuple[str, ...]) -> Graph:
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add("buffer", source),
        graph.add("scale", scaling),
        *map(graph.add, orientation_filters),
        graph.add("format", "yuv420p"),
        graph.add("buffersink"),
    ).configure()
    return graph


class _GraphCache(threading.local):
    """Each thread's recent graphs. One that tone-maps takes seconds to compute its tables."""

    def __init__(self) -> None:
        self.get_graph = lru_cache(maxsize=4)(_build_graph)
        self.lock = threading.Lock()


_graph_cache = _GraphCache()


def _list_orientation_filters(frame: av.VideoFrame) -> tuple[str, ...]:
    """Returns the filters that apply the display matrix, which may also mirror the frame."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return ()
    # The matrix moves (x, y) to (a*x + c*y, b*x + d*y).
    a, b, _, c, d = struct.unpack_from("=5i", matrix)
    if (a or d) and (b or c):
        raise InvalidItemError(
            "unsupported format",
            f"it is to be rotated by {frame.rotation} degrees, and only right angles are applied. "
            "Re-encode it.",
        )
    is_needed = {"transpose": bool(b), "hflip": a + c < 0, "vflip": b + d < 0}
    return tuple(name for name in is_needed if is_needed[name])
