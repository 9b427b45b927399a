"""Small images and image collections, and functions that convert and inspect them."""

import io
import json
import tarfile
import zipfile
from itertools import count

import numpy as np
import pytest
from PIL import ExifTags, Image

from pipelines import images_to_tfr
from tests import oracles

BOX_SIDES = ("xmin", "ymin", "xmax", "ymax")


def create_gradient_image(width=48, height=32):
    """Returns a smooth RGB image that differs from each of its rotations and reflections."""
    y, x = np.mgrid[:height, :width]
    channels = [x * 255 // width, y * 255 // height, np.full_like(x, 90)]
    return Image.fromarray(np.stack(channels, -1).astype(np.uint8))


def create_noise_image(width=40, height=24, seed=0):
    """Returns an RGB image of random pixels."""
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), "u1"))


def encode_image(image, image_format="JPEG", orientation=None, **save_options):
    """Returns the file bytes of `image`, with the EXIF `orientation` if one is given."""
    stream = io.BytesIO()
    if orientation:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        save_options["exif"] = exif.tobytes()
    if image_format == "HEIF":
        import pillow_heif

        heif_file = pillow_heif.from_pillow(image)
        heif_file.info.update(save_options)
        heif_file.save(stream)
    else:
        image.save(stream, image_format, **save_options)
    return stream.getvalue()


JPEG_BYTES = encode_image(create_gradient_image())


def _get_file_contents(files):
    if not isinstance(files, dict):
        return dict.fromkeys(files, JPEG_BYTES)
    return {
        name: content.encode() if isinstance(content, str) else content
        for name, content in files.items()
    }


def write_files(directory, files):
    """Writes `files`, a dict of text or bytes by name or a list of JPEG names, to `directory`."""
    for name, content in _get_file_contents(files).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


def create_archive(archive_format, files, tar_format=tarfile.PAX_FORMAT):
    """Returns a "zip", "tar" or "tar.CODEC" archive of `files`, which are as for `write_files`."""
    stream = io.BytesIO()
    contents = _get_file_contents(files)
    if archive_format == "zip":
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in contents.items():
                archive.writestr(name, content)
    else:
        compression = archive_format.partition(".")[2]
        with tarfile.open(fileobj=stream, mode=f"w:{compression}", format=tar_format) as archive:
            for name, content in contents.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def convert_images(input_path, output_directory, **flags):
    """Runs the image pipeline, and returns each split's records in input order."""
    manifest = images_to_tfr.run(
        input=input_path, output=output_directory, no_shuffle=True, **flags
    )
    return {split: oracles.read_records(output_directory, split) for split in manifest.splits}


@pytest.fixture
def output_directory(tmp_path):
    """The default output of `convert_files`."""
    return tmp_path / "output"


@pytest.fixture
def convert_files(tmp_path, output_directory):
    """A function that writes `files` to a new directory and calls `convert_images`.

    The directories are input0, input1, ... under `tmp_path`. In `input_path` and in flag values,
    "@" stands for the new directory.
    """
    call_indices = count()

    def convert(files, input_path="@", output=output_directory, **flags):
        input_directory = write_files(tmp_path / f"input{next(call_indices)}", files)

        def expand_placeholder(value):
            if isinstance(value, list):
                return list(map(expand_placeholder, value))
            return value.replace("@", f"{input_directory}/") if isinstance(value, str) else value

        flags = {name: expand_placeholder(value) for name, value in flags.items()}
        return convert_images(expand_placeholder(input_path), output, overwrite=True, **flags)

    return convert


def tabulate_records(splits, *keys):
    """Returns a tuple for each record: its split, then its value under each of `keys`.

    A key may omit "image/". Bytes are decoded, and a list of one value becomes that value.
    """

    def get_value(record, key):
        values = record.get(f"image/{key}", record.get(key))
        if not values:
            return values
        values = [value.decode() if isinstance(value, bytes) else value for value in values]
        return values[0] if len(values) == 1 else values

    return [
        (split, *(get_value(record, key) for key in keys))
        for split, records in splits.items()
        for record in records
    ]


def get_box_corners(record, width=48, height=32):
    """Returns [xmin, ymin, xmax, ymax] of each box of `record`, scaled to `width` and `height`."""
    sides = [record[f"image/object/bbox/{side}"] for side in BOX_SIDES]
    return np.round(np.array(sides).T * [width, height, width, height], 3).tolist()


def read_reject_reasons(output_directory):
    """Returns the reason of each reject, by the last path component of its source."""
    rejects = oracles.read_rejects(output_directory)
    return {reject["source"].rpartition("/")[2]: reject["reason"] for reject in rejects}


def read_vocabulary(output_directory, name="label"):
    """Returns the entries of the published vocabulary `name`."""
    return json.loads((output_directory / "vocabularies" / f"{name}.json").read_text())
