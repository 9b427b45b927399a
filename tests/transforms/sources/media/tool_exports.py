"""Small inputs in the export formats of common tools, each with the records that it must give."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from tests.image_fixtures import create_archive

MASK_KEY = "image/segmentation/class/encoded"
_SUMMARY_KEYS = ("image/class/text", "image/caption_text")


def summarize_record(split, record):
    """Returns the split, the class names and captions, and the keys of the further images."""
    texts = [text.decode() for key in _SUMMARY_KEYS for text in record.get(key, [])]
    keys = [key for key in record if key.endswith("/encoded") and key != "image/encoded"]
    return " ".join([split, *texts, *sorted(key for key in keys if record[key])])


def _encode_image(value, image_format="JPEG", mode="RGB"):
    stream = io.BytesIO()
    Image.new(mode, (8, 8), value).save(stream, image_format)
    return stream.getvalue()


def _encode_parquet(rows):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), stream)
    return stream.getvalue()


_JPEGS = [_encode_image(60 * index) for index in range(4)]
_MASKS = [_encode_image(index, "PNG", "L") for index in range(2)]
_ROBOFLOW_READMES = {"README.dataset.txt": "# Pets", "README.roboflow.txt": "Pets - v1"}
_ROBOFLOW_STEMS = [f"img_{index}_jpg.rf.{index:032x}" for index in range(3)]


def _create_img2dataset(output_format):
    rows, members = [], {}
    for index, caption in enumerate(["a cat", "a dog,\nasleep", "gone"]):
        key, is_downloaded = f"{index:09}", index < 2
        status = "success" if is_downloaded else "failed_to_download"
        row = {"caption": caption, "url": f"https://example.com/{index}.jpg", "key": key}
        rows.append(row | {"status": status, "width": 8 if is_downloaded else None, "exif": "{}"})
        if is_downloaded:
            members[f"{key}.jpg"] = _JPEGS[index]
            members[f"{key}.json"] = json.dumps(rows[-1], indent=4).encode()
            members[f"{key}.txt"] = caption.encode()
    files = {"00000.parquet": _encode_parquet(rows), "00000_stats.json": '{"count": 3}'}
    if output_format == "webdataset":
        return files | {"00000.tar": create_archive("tar", members)}
    return files | {f"00000/{name}": content for name, content in members.items()}


def _create_imagefolder_pairs():
    files = {}
    for index, split in enumerate(["train", "test"]):
        row = {"input_file_name": "0.jpg", "output_file_name": "0_output.jpg"}
        files[f"{split}/0.jpg"], files[f"{split}/0_output.jpg"] = _JPEGS[index], _JPEGS[index + 2]
        files[f"{split}/metadata.jsonl"] = json.dumps(row)
    return files


def _create_parquet_segmentation():
    files = {}
    for index, split in enumerate(["train", "validation", "test"]):
        mask = {"bytes": _MASKS[index], "path": "0.png"} if index < 2 else None
        rows = [{"image": {"bytes": _JPEGS[index], "path": "0.jpg"}, "annotation": mask}]
        image_type = pa.struct({"bytes": pa.binary(), "path": pa.string()})
        schema = pa.schema({"image": image_type, "annotation": image_type})
        stream = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(rows, schema), stream)
        files[f"data/{split}-00000-of-00001.parquet"] = stream.getvalue()
    return files | {"README.md": "---\n---", "id2label.json": '{"0": "wall", "1": "sky"}'}


def _create_roboflow_multi_class():
    first, second, third = (f"{stem}.jpg" for stem in _ROBOFLOW_STEMS)
    return _ROBOFLOW_READMES | {
        f"train/{first}": _JPEGS[0],
        f"train/{second}": _JPEGS[1],
        "train/_classes.csv": f"filename, cat, dog\n{first}, 1, 1\n{second}, 0, 1\n",
        f"valid/{third}": _JPEGS[2],
        "valid/_classes.csv": f"filename, dog\n{third}, 1\n",
    }


def _create_roboflow_masks():
    files = dict(_ROBOFLOW_READMES)
    for index, split in enumerate(["train", "valid"]):
        files[f"{split}/{_ROBOFLOW_STEMS[index]}.jpg"] = _JPEGS[index]
        files[f"{split}/{_ROBOFLOW_STEMS[index]}_mask.png"] = _MASKS[index]
        files[f"{split}/_classes.csv"] = "Pixel Value, Class\n0, background\n1, pet\n"
    return files


_CAPTIONS = ["train a cat", "train a dog,\nasleep"]
_CLASS_DIRECTORIES = ["train/mask", "train/no-mask", "valid/mask"]

# The files of each export, and the sorted results of `summarize_record`.
EXPORTS = {
    "img2dataset webdataset": (_create_img2dataset("webdataset"), _CAPTIONS),
    "img2dataset files": (_create_img2dataset("files"), _CAPTIONS),
    "imagefolder with two images": (
        _create_imagefolder_pairs(),
        ["test output/encoded", "train output/encoded"],
    ),
    "parquet segmentation": (
        _create_parquet_segmentation(),
        ["test", f"train {MASK_KEY}", f"validation {MASK_KEY}"],
    ),
    "roboflow folder": (
        _ROBOFLOW_READMES
        | {
            f"{directory}/{stem}.jpg": content
            for directory, stem, content in zip(
                _CLASS_DIRECTORIES, _ROBOFLOW_STEMS, _JPEGS, strict=False
            )
        },
        ["train mask", "train no-mask", "valid mask"],
    ),
    "roboflow multi-class": (
        _create_roboflow_multi_class(),
        ["train cat dog", "train dog", "valid dog"],
    ),
    "roboflow masks": (_create_roboflow_masks(), [f"train {MASK_KEY}", f"valid {MASK_KEY}"]),
    "ultralytics classification": (
        {
            "train/cat/1.jpg": _JPEGS[0],
            "train/cat/1.npy": b"\x93NUMPY",  # written by cache="disk"
            "train/dog/2.jpg": _JPEGS[1],
            "val/cat/3.jpg": _JPEGS[2],
            "train.cache": b"\x93NUMPY train/cat/1.jpg",
            "val.cache": b"\x93NUMPY val/cat/3.jpg",
        },
        ["train cat", "train dog", "val cat"],
    ),
}
