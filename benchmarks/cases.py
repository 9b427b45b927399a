"""The benchmark inputs, with their sizes, pipeline flags and peers."""

from dataclasses import dataclass, field
from functools import partial


@dataclass(frozen=True)
class BenchmarkCase:
    """One input to convert.

    Attributes:
        pipeline: The NAME of pipelines.NAME_to_tfr.
        title: The first cell of the case's rows in docs/performance.md.
        input_name: Selects the function `write_NAME` in benchmarks.inputs.
        item_counts: The number of items in the small input and in the large one.
        peer_arguments: [MODULE.]NAME, which selects `convert_NAME` in a module of benchmarks.peers,
            by default `converters`. The script peer's shard count and compression may follow.
            Empty if there is no script peer.
        flags: The pipeline's flags, with `{}` for the input directory.
        framework_peers: The peers to time in addition to the script.
        other_peers: Further peers by name: a module of benchmarks.peers, and any arguments that
            precede its input and output directories.
        module: If set, this module is timed in place of the pipeline, with those two directories.
    """

    pipeline: str
    title: str
    input_name: str
    item_counts: tuple[int, int]
    peer_arguments: str
    flags: str = "--input {}"
    framework_peers: tuple[str, ...] = ()
    other_peers: dict[str, str] = field(default_factory=dict)
    module: str = ""

    @property
    def peer_names(self) -> list[str]:
        script = ["script"] if self.peer_arguments else []
        return [*script, *self.framework_peers, *self.other_peers]


_define_mnist_case = partial(BenchmarkCase, "mnist")
_define_image_case = partial(BenchmarkCase, "images")
_define_sequence_case = partial(BenchmarkCase, "sequences")
_define_recording_case = partial(BenchmarkCase, other_peers={"floor": "recording_floor"})

_FRAMEWORKS = ("pool", "tfds", "beam", "tfdv")
_INPUT = "--input {} "
_IDX_COUNTS = (70_000, 1_200_000)
_IMAGE_COUNTS = (200, 8_000)
_MASK_COUNTS = (200, 5_000)
_TEXT_COUNTS = (10_000, 300_000)
_LANGUAGE_PEERS = ("datasets", "tokenizer")
_CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PACKING_FLAGS = "--pack 1024 --overflow split"

WORKLOADS = [
    _define_mnist_case("IDX", "idx", _IDX_COUNTS, "idx", _INPUT, _FRAMEWORKS),
    _define_image_case(
        "ImageNet-sized JPEGs", "images", (500, 20_000), "images", _INPUT, _FRAMEWORKS
    ),
    _define_sequence_case(
        "JSON Lines of ids", "sequences", (20_000, 1_000_000), "sequences", _INPUT, _FRAMEWORKS
    ),
]

FORMATS = [
    _define_mnist_case("IDX, one shard", "idx", _IDX_COUNTS, "idx 1", _INPUT + "--num_shards 1"),
    _define_mnist_case(
        "IDX, 1,000 shards", "idx", _IDX_COUNTS, "idx 1000", _INPUT + "--num_shards 1000"
    ),
    _define_mnist_case(
        "IDX, gzip out", "idx", (70_000, 300_000), "idx 8 GZIP", _INPUT + "--compression gzip"
    ),
    _define_mnist_case("MNIST as CSV", "mnist_csv", (5_000, 120_000), "mnist_csv"),
    _define_image_case("32x32 PNGs, ten a class", "tiny_images", (2_000, 100_000), "images"),
    _define_image_case("12-megapixel JPEGs", "large_images", (10, 200), "images"),
    _define_image_case(
        "12-megapixel JPEGs to 512",
        "large_images",
        (10, 200),
        "thumbnails",
        _INPUT + "--max_side 512",
    ),
    _define_image_case("zip", "zip", _IMAGE_COUNTS, "zip", "--input {}/images.zip"),
    _define_image_case(
        "WebDataset tar", "webdataset", _IMAGE_COUNTS, "webdataset", "--input {}/images.tar"
    ),
    _define_image_case(
        "Parquet of images",
        "parquet_images",
        _IMAGE_COUNTS,
        "parquet_images",
        "--input {}/train.parquet",
    ),
    _define_image_case(
        "CSV manifest", "annotated_images", _IMAGE_COUNTS, "manifest", "--input {}/manifest.csv"
    ),
    _define_image_case(
        "COCO boxes",
        "annotated_images",
        _IMAGE_COUNTS,
        "coco",
        "--input {0}/boxes.json --images {0}/images",
    ),
    _define_image_case(
        "COCO instance masks",
        "coco_masks",
        _MASK_COUNTS,
        "coco_masks",
        "--input {0}/instances.json --images {0}/images",
    ),
    _define_image_case("images and semantic masks", "mask_pairs", _MASK_COUNTS, "mask_pairs"),
    _define_image_case("VOC", "annotated_images", _IMAGE_COUNTS, "voc", _INPUT + "--format voc"),
    _define_image_case("YOLO", "annotated_images", _IMAGE_COUNTS, "yolo", _INPUT + "--format yolo"),
    _define_image_case(
        "COCO captions",
        "annotated_images",
        _IMAGE_COUNTS,
        "captions",
        "--input {0}/captions.json --images {0}/images",
    ),
    _define_image_case(
        "transcriptions",
        "annotated_images",
        _IMAGE_COUNTS,
        "transcriptions",
        "--input {}/lines.csv",
    ),
    _define_sequence_case(
        "one gzip file, gzip out",
        "gzip_json",
        (10_000, 200_000),
        "gzip_json 8 GZIP",
        _INPUT + "--compression gzip",
    ),
    _define_sequence_case("files of two JSON lines", "many_files", (1_000, 100_000), "sequences"),
    _define_sequence_case("up to 16,000 steps", "long_sequences", (100, 2_000), "sequences"),
    _define_sequence_case("5 to 7 steps", "short_sequences", (20_000, 1_000_000), "sequences"),
    _define_sequence_case("a JSON array", "json_array", (10_000, 200_000), "json_array"),
    _define_sequence_case("Parquet of ids", "parquet", (10_000, 200_000), "parquet"),
    _define_sequence_case(
        "text tokens, --vocab", "words", _TEXT_COUNTS, "words", _INPUT + "--vocab tokens"
    ),
    _define_sequence_case(
        "CoNLL", "conll", _TEXT_COUNTS, "conll", _INPUT + "--vocab tokens --classes labels"
    ),
    _define_sequence_case(
        "text, windows of characters",
        "text",
        _TEXT_COUNTS,
        "windows",
        _INPUT + "--tokenize text=chars --window 128",
    ),
    _define_sequence_case(
        "text, packed words",
        "text",
        _TEXT_COUNTS,
        "packed_text",
        _INPUT + "--tokenize text=words --pack 256",
    ),
    _define_sequence_case(
        "text, BERT's tokenizer",
        "text",
        (10_000, 150_000),
        "subwords",
        _INPUT + "--tokenize text=hf:google-bert/bert-base-cased",
    ),
    _define_sequence_case("CSV of 300 floats", "wide_csv", (2_000, 50_000), "wide_csv"),
    _define_sequence_case(
        "CSV of events, by user",
        "events",
        (50_000, 3_000_000),
        "events",
        _INPUT + "--group_by user --order_by time",
    ),
    _define_sequence_case(".npy of float vectors", "vectors", (1_000, 40_000), "vectors"),
    _define_sequence_case(
        "dict rows in Beam",
        "rows",
        (20_000, 1_000_000),
        "",
        other_peers={"beam": "sink"},
        module="benchmarks.sink",
    ),
    BenchmarkCase(
        "tfrecords",
        "TFRecords, resharded",
        "tfrecords",
        _IDX_COUNTS,
        "",
        _INPUT + "--num_shards 8",
        other_peers={"tf.data": "reshard loop", "batched tf.data": "reshard batched"},
    ),
    _define_sequence_case(
        "documents of 2 kB, packed",
        "documents",
        (10_000, 100_000),
        "",
        f"{_INPUT}--tokenize text=hf:openai-community/gpt2 --eos {_PACKING_FLAGS}",
        other_peers={peer: f"language {peer} documents" for peer in _LANGUAGE_PEERS},
    ),
    _define_sequence_case(
        "conversations, packed",
        "conversations",
        (10_000, 100_000),
        "",
        f"{_INPUT}--chat messages --tokenizer hf:{_CHAT_MODEL} {_PACKING_FLAGS}",
        other_peers={peer: f"language {peer} conversations" for peer in _LANGUAGE_PEERS},
    ),
    _define_recording_case(
        "audio", "WAV of one second", "commands", (500, 20_000), "recordings.commands"
    ),
    _define_recording_case(
        "audio", "FLAC, LibriSpeech", "librispeech", (100, 2_000), "recordings.librispeech"
    ),
    _define_recording_case(
        "audio",
        "MP3 to 16 kHz, Common Voice",
        "common_voice",
        (100, 1_500),
        "recordings.common_voice",
        _INPUT + "--sample_rate 16000",
    ),
    _define_recording_case("video", "H.264 of 150 frames", "videos", (4, 72), "recordings.videos"),
]
