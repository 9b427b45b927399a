"""Writes small, seeded inputs for the MNIST and image pipelines.

Each `write_*` function takes the input directory and a `random.Random`. The expected hashes depend
on every byte written here, so add a new function in place of changing an existing one.
"""

import gzip
import io
import json
import struct
import zipfile
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from tests.image_fixtures import create_archive

CLASS_NAMES = ["bird", "cat", "dog"]
WORDS = ["a", "The", "small", "red", "bird", "sits", "on", "café", "roof", "isn't"]
EXIF_ORIENTATION_TAG = 0x0112


def save_files(directory, files):
    """Saves `files`, a dict from relative path to bytes or str, under `directory`."""
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def make_png(rng, width=8, height=6):
    """Returns an uncompressed RGB PNG, whose bytes do not depend on the zlib build."""
    rows = b"".join(b"\0" + rng.randbytes(3 * width) for _ in range(height))
    stored_block = struct.pack("<BHH", 1, len(rows), len(rows) ^ 0xFFFF) + rows
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),
        b"IDAT" + b"\x78\x01" + stored_block + struct.pack(">I", zlib.adler32(rows)),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def encode_with_pillow(rng, image_format, mode="RGB", **save_options):
    """Returns a 48x32 image of random pixels in `image_format`."""
    pixels = rng.randbytes(48 * 32 * Image.getmodebands(mode))
    stream = io.BytesIO()
    Image.frombytes(mode, (48, 32), pixels).save(stream, image_format, **save_options)
    return stream.getvalue()


def make_sentence(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(2, 6)))


def make_class_files(rng, image_count, prefix=""):
    return {
        f"{prefix}{CLASS_NAMES[index % 3]}/{index:04}.png": make_png(rng, rng.randint(4, 9))
        for index in range(image_count)
    }


def make_idx_files(rng, prefix, image_count):
    images = struct.pack(">4I", 0x803, image_count, 28, 28) + rng.randbytes(784 * image_count)
    labels = struct.pack(">2I", 0x801, image_count) + bytes(rng.choices(range(10), k=image_count))
    return {f"{prefix}-images-idx3-ubyte": images, f"{prefix}-labels-idx1-ubyte": labels}


def write_idx(directory, rng):
    test_files = make_idx_files(rng, "t10k", 100)
    compressed_files = {f"{name}.gz": gzip.compress(data) for name, data in test_files.items()}
    save_files(directory, make_idx_files(rng, "train", 300) | compressed_files)


def write_small_idx(directory, rng):
    save_files(directory, make_idx_files(rng, "train", 6))


def write_large_idx(directory, rng):
    """Writes more than one work unit of digits."""
    save_files(directory, make_idx_files(rng, "train", 33_000))


def write_mnist_csv(directory, rng):
    rows = [["label", *(f"pixel{index}" for index in range(784))]]
    rows += [[index % 10, *rng.randbytes(784)] for index in range(200)]
    rows[50] = rows[50][:-1]  # rejected
    save_files(directory, {"train.csv": "".join(",".join(map(str, row)) + "\n" for row in rows)})


def write_class_directories(directory, rng):
    files = make_class_files(rng, 30, "train/") | make_class_files(rng, 9, "val/")
    files["train/cat/truncated.png"] = make_png(rng)[:60]
    save_files(directory, files)


def write_many_images(directory, rng):
    """Writes more than one work unit of images."""
    save_files(directory, {"images.tar": create_archive("tar", make_class_files(rng, 2500))})


def write_zip(directory, rng):
    with zipfile.ZipFile(directory / "images.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in make_class_files(rng, 45, "images/").items():
            archive.writestr(name, content)


def write_mixed_formats(directory, rng):
    """Writes images that the pipeline must convert and encode again."""
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = 6
    files = {
        "cat/rgb.jpg": encode_with_pillow(rng, "JPEG"),
        "cat/gray.jpg": encode_with_pillow(rng, "JPEG", "L"),
        "cat/cmyk.jpg": encode_with_pillow(rng, "JPEG", "CMYK"),
        "cat/rotated.jpg": encode_with_pillow(rng, "JPEG", exif=exif),
        "dog/alpha.png": encode_with_pillow(rng, "PNG", "RGBA"),
        "dog/gray.gif": encode_with_pillow(rng, "GIF", "L"),
        "dog/rgb.bmp": encode_with_pillow(rng, "BMP"),
        "dog/rgb.tiff": encode_with_pillow(rng, "TIFF"),
        "dog/lossless.webp": encode_with_pillow(rng, "WEBP", lossless=True),
    }
    save_files(directory, files)


def write_label_file(directory, rng):
    files = {f"images/{index}.png": make_png(rng) for index in range(12)}
    files["labels.txt"] = "".join(f"{index}.png {index % 4 * 5}\n" for index in range(12))
    save_files(directory, files)


def write_csv_manifest(directory, rng):
    files = {f"images/{index}.png": make_png(rng) for index in range(40)}
    rows = [
        f"{path},{';'.join(rng.sample(CLASS_NAMES, rng.randint(1, 2)))},{index // 2},{index / 4}\n"
        for index, path in enumerate(files)
    ]
    save_files(directory, files | {"labels.csv": "path,label,patient,weight\n" + "".join(rows)})


def write_parquet_images(directory, rng):
    rows = [
        {"image": {"bytes": make_png(rng), "path": f"{index}.png"}, "label": index % 3}
        for index in range(30)
    ]
    pq.write_table(pa.Table.from_pylist(rows), directory / "images.parquet", row_group_size=8)


def write_webdataset(directory, rng):
    for shard_index in range(2):
        files = {}
        for index in range(15):
            files[f"{shard_index}_{index:02}.cls"] = str(index % 3).encode()
            files[f"{shard_index}_{index:02}.png"] = make_png(rng)
        save_files(
            directory, {f"shard-{shard_index}.tar.gz": gzip.compress(create_archive("tar", files))}
        )


def write_coco(directory, rng, image_count=20):
    images = [
        {"id": 100 + index, "file_name": f"{index}.png", "width": 8, "height": 6}
        for index in range(image_count)
    ]
    annotations = [
        {
            "image_id": image["id"],
            "category_id": (1, 2, 7)[box_index],
            "bbox": [rng.randint(0, 4), rng.randint(0, 2), rng.randint(2, 5), 2.5],
            "area": 7.5,
            "iscrowd": int(box_index == 2),
        }
        for index, image in enumerate(images)
        for box_index in range(index % 4)
    ]
    categories = [{"id": 1, "name": "bird"}, {"id": 2, "name": "cat"}, {"id": 7, "name": "dog"}]
    document = {"images": images, "annotations": annotations, "categories": categories}
    files = {f"images/{image['file_name']}": make_png(rng) for image in images}
    save_files(directory, files | {"instances.json": json.dumps(document)})


def write_voc(directory, rng):
    files = {}
    for index in range(12):
        objects = "".join(
            f"<object><name>{name}</name><difficult>{rng.randint(0, 1)}</difficult><bndbox>"
            f"<xmin>{rng.randint(1, 3)}</xmin><ymin>1</ymin><xmax>{rng.randint(5, 9)}</xmax>"
            "<ymax>5</ymax></bndbox></object>"
            for name in CLASS_NAMES[: index % 4]
        )
        files[f"JPEGImages/{index}.png"] = make_png(rng)
        files[f"Annotations/{index}.xml"] = (
            f"<annotation><filename>{index}.png</filename>"
            f"<size><width>8</width><height>6</height></size>{objects}</annotation>"
        )
    files["ImageSets/Main/train.txt"] = "".join(f"{index}\n" for index in range(8))
    files["ImageSets/Main/val.txt"] = "".join(f"{index}\n" for index in range(8, 12))
    save_files(directory, files)


def write_yolo(directory, rng):
    files = {"data.yaml": f"train: images/train\nval: images/val\nnames: {CLASS_NAMES}\n"}
    for index in range(12):
        split = "train" if index < 8 else "val"
        files[f"images/{split}/{index}.png"] = make_png(rng)
        files[f"labels/{split}/{index}.txt"] = "".join(
            f"{class_id} {rng.uniform(0.1, 0.9):.3f} 0.5 0.4 0.25\n"
            for class_id in range(index % 4)
        )
    save_files(directory, files)


def write_captions(directory, rng):
    files = {f"images/{index}.png": make_png(rng) for index in range(20)}
    rows = [{"path": path, "caption": make_sentence(rng)} for path in files for _ in range(2)]
    save_files(directory, files | {"captions.jsonl": "\n".join(map(json.dumps, rows))})


def write_transcriptions(directory, rng):
    files = {f"lines/{index}.png": make_png(rng, rng.randint(8, 30)) for index in range(20)}
    rows = [f"{path},{make_sentence(rng)}\n" for path in files]
    save_files(directory, files | {"lines.csv": "path,text\n" + "".join(rows)})
