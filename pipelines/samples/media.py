"""Generates images, masks, sounds and video frames. Each function writes to `path`."""

import json
import wave
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

_SHAPES = ("circle", "square")
_COLOR_BY_CLASS = {"background": (0, 0, 0), "circle": (255, 0, 0), "square": (0, 0, 255)}
_IMAGE_SIZE = (128, 96)
_SHAPE_SIDE = 32
_SAMPLE_RATE = 8000


def write_photos(path: Path, rng: Generator) -> None:
    """Writes a directory of JPEG files for each shape."""
    for index in range(40):
        shape = _SHAPES[index % 2]
        image, _ = _draw_scene(shape, rng.integers(0, 64, 2).tolist(), rng)
        image.save(_make_parent(path / shape / f"{index}.jpg"))


def write_segmentation(path: Path, rng: Generator) -> None:
    """Writes PNG images, and for each a mask with 1 for a circle and 2 for a square."""
    for index in range(8):
        image, mask = _draw_scene(_SHAPES[index % 2], rng.integers(0, 64, 2).tolist(), rng)
        image.save(_make_parent(path / "images" / f"{index}.png"))
        mask.save(_make_parent(path / "masks" / f"{index}.png"))


def write_color_masks(path: Path, rng: Generator) -> None:
    """Writes what `write_segmentation` does, but with RGB masks and a table of their colors."""
    write_segmentation(path, rng)
    for mask_path in (path / "masks").iterdir():
        with Image.open(mask_path) as mask:
            colors = np.array(list(_COLOR_BY_CLASS.values()), np.uint8)[np.asarray(mask)]
        Image.fromarray(colors).save(mask_path)
    rows = (
        f"{name},{red},{green},{blue}\n" for name, (red, green, blue) in _COLOR_BY_CLASS.items()
    )
    (path / "class_dict.csv").write_text("name,r,g,b\n" + "".join(rows))


def write_coco(path: Path, rng: Generator) -> None:
    """Writes images of squares, and a COCO file with the box and the polygon of each."""
    images, annotations = [], []
    for index in range(8):
        left, top = rng.integers(0, 64, 2).tolist()
        right, bottom = left + _SHAPE_SIDE, top + _SHAPE_SIDE
        image, _ = _draw_scene("square", [left, top], rng)
        image.save(_make_parent(path / f"{index}.jpg"))
        size = {"width": image.width, "height": image.height}
        images.append({"id": index, "file_name": f"{index}.jpg", **size})
        annotations.append(
            {
                "id": index,
                "image_id": index,
                "category_id": 1,
                "bbox": [left, top, _SHAPE_SIDE, _SHAPE_SIDE],
                "segmentation": [[left, top, right, top, right, bottom, left, bottom]],
            }
        )
    categories = [{"id": 1, "name": "square"}]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (path / "instances.json").write_text(json.dumps(content))


def write_clips(path: Path, rng: Generator) -> None:
    """Writes the frames of videos in which a circle moves left or right, by direction."""
    for index in range(8):
        direction, offsets = (("right", range(0, 96, 6)), ("left", range(90, -6, -6)))[index % 2]
        for frame_index, left in enumerate(offsets):
            image, _ = _draw_scene("circle", [left, index * 8], rng)
            image.save(_make_parent(path / direction / f"clip{index}" / f"{frame_index:03}.jpg"))


def write_tones(path: Path, rng: Generator) -> None:
    """Writes a directory of WAV files for low tones, and one for high tones."""
    for index in range(20):
        pitch, frequency = (("low", 220), ("high", 880))[index % 2]
        seconds = np.arange(rng.integers(2000, 6000)) / _SAMPLE_RATE
        samples = 8000 * np.sin(2 * np.pi * frequency * rng.uniform(0.9, 1.1) * seconds)
        with wave.open(str(_make_parent(path / pitch / f"{index}.wav")), "wb") as file:
            file.setparams((1, 2, _SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes(samples.astype("<i2").tobytes())


def _draw_scene(shape: str, corner: list[int], rng: Generator) -> tuple[Image.Image, Image.Image]:
    """Returns an image of `shape` on a noisy background, and its mask."""
    left, top = corner
    mask = Image.new("L", _IMAGE_SIZE)
    canvas = ImageDraw.Draw(mask)
    draw_shape = canvas.ellipse if shape == "circle" else canvas.rectangle
    draw_shape((left, top, left + _SHAPE_SIDE, top + _SHAPE_SIDE), _SHAPES.index(shape) + 1)
    pixels = rng.integers(0, 60, (*_IMAGE_SIZE[::-1], 3), np.uint8)
    pixels[np.asarray(mask) > 0] = rng.integers(150, 256, 3)
    return Image.fromarray(pixels), mask


def _make_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
