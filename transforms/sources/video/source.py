"""The source of the video pipeline."""

from dataclasses import replace

from tfr_dataset.schema import Feature, Schema
from transforms.core.input_summary import InputSummary
from transforms.sources.base import SourceContext
from transforms.sources.media.item_index import ItemIndex
from transforms.sources.media.recordings.source import RecordingSource, get_cores_per_unit
from transforms.sources.media.schema import LIST_SHAPE, build_media_schema
from transforms.sources.video import keys
from transforms.sources.video.codec import VideoCodec
from transforms.sources.video.notices import list_notices
from transforms.sources.video.options import VideoOptions

_MAX_ENCODING_THREADS = 4  # More would wait for the decoder.
_FEATURES = (
    Feature(
        keys.FRAMES_KEY,
        "bytes",
        "video",
        LIST_SHAPE,
        feature_list=True,
        alias="video",
        image_shape=(None, None, 3),
    ),
    Feature(keys.HEIGHT_KEY, "int64", "size"),
    Feature(keys.WIDTH_KEY, "int64", "size"),
)
_TIME_FEATURES = (
    Feature(keys.TIMESTAMPS_KEY, "int64", "number", LIST_SHAPE, feature_list=True),
    Feature(keys.FRAME_RATE_KEY, "float32"),
    Feature(keys.START_KEY, "int64"),
    Feature(keys.END_KEY, "int64"),
)


class VideoSource(RecordingSource[VideoOptions]):
    """Reads video files or directories of frames, with their classes or captions."""

    list_notices = staticmethod(list_notices)

    def create_codec(self, run: SourceContext[VideoOptions]) -> VideoCodec:
        """Returns the video codec for the options of `run`."""
        thread_count = min(get_cores_per_unit(run.get_result(ItemIndex)), _MAX_ENCODING_THREADS)
        return VideoCodec(run.options, _has_times(run), thread_count)

    def schema(self, run: SourceContext[VideoOptions]) -> Schema:
        """Returns the schema of the items of `run`, with frame sizes that are not yet known."""
        features = (*_FEATURES, *_TIME_FEATURES) if _has_times(run) else _FEATURES
        return build_media_schema(run.get_result(ItemIndex), run.options.media_type.keys, features)

    def refine_schema(self, run: SourceContext[VideoOptions], summary: InputSummary) -> Schema:
        """Returns `summary.schema` with each side of the frames that never varies in `run`."""
        ranges = (summary.ranges.get(key, (0, 0)) for key in VideoCodec.measured_keys)
        height, width = (low if 0 < low == high else None for low, high in ranges)
        frames, *others = summary.schema.features
        features = (replace(frames, image_shape=(height, width, 3)), *others)
        return replace(summary.schema, features=features)


def _has_times(run: SourceContext[VideoOptions]) -> bool:
    """Only the frames of a directory are companions, and their files state no rate."""
    return bool(run.options.directory_frame_rate or not run.get_result(ItemIndex).companion_names)
