"""Each sidecar belongs to exactly one sample."""

import pytest

from tests.image_fixtures import JPEG_BYTES, create_archive
from transforms.core.errors import ConversionError


def concatenate_tars(*members):
    """Returns a tar in which names may repeat. A member is an image's name, or "NAME=TEXT"."""
    pairs = (member.partition("=")[::2] for member in members)
    return b"".join(create_archive("tar", {name: text or JPEG_BYTES}) for name, text in pairs)


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ("a.jpg a.cls=1 a.cls=2 a.jpg", [1, 2]),
        ("a.jpg a.cls=1 a.jpg", ["repeated key"] * 2),
        ("a.jpg a.jpg a.cls=1 a.cls=2", ["repeated key"] * 2),
        ("a.jpg a.png a.cls=1", ["ambiguous annotation"] * 2),
        ("a.jpg a.jpg.cls=1 a.png a.png.cls=2", [1, 2]),
        ("b.jpg b.cls=1 b.webp.jpg b.webp.cls=2", [1, 2]),
        ("b.jpg b.cls=1 b.webp.jpg", [1, "no label"]),
        ("a.1.jpg a.2.jpg a.cls=1", ["ambiguous annotation"] * 2),
    ],
)
def test_sidecars_do_not_cross(index_items, members, expected):
    indexed = index_items({"0.tar": concatenate_tars(*members.split())}, "@0.tar")
    assert [value for _, value in indexed.tabulate("labels")] == expected


def test_class_id_is_limited(index_items):
    with pytest.raises(ConversionError, match="1,000,000"):
        index_items({"a.jpg": JPEG_BYTES, "a.cls": "1000001"})


@pytest.mark.parametrize(("labels", "expected"), [("-1 1", 2), ("-1 0 1 2", 3)])
def test_minus_one_is_a_class_only_beside_one(index_items, labels, expected):
    members = [
        f"{i}.{end}" for i, label in enumerate(labels.split()) for end in ("jpg", f"cls={label}")
    ]
    classes = index_items({"0.tar": concatenate_tars(*members)}, "@0.tar").index.vocabularies
    assert len(list(filter(None, classes.item_classes.names))) == expected


def test_fraction_is_not_a_class(index_items):
    with pytest.raises(ConversionError, match="regression target"):
        index_items({"a.jpg": JPEG_BYTES, "a.json": '{"label": 0.5}'})


def test_json_sidecar_states_the_split(index_items):
    files = {"a.jpg": JPEG_BYTES, "a.json": '{"label": "x", "split": "Test"}'}
    assert index_items(files).tabulate("split") == [("a.jpg", "test")]


def test_shards_of_two_evaluation_sets_stay_apart(index_items):
    shard = concatenate_tars("a.jpg", "a.cls=0")
    names = ["train-000", "train-001", "val_easy-000", "val_hard-000"]
    indexed = index_items({f"{name}.tar": shard for name in names})
    assert [item.split for item in indexed.items] == ["train", "train", "val_easy", "val_hard"]


def test_null_in_a_list_is_no_label_or_caption(index_items):
    files = {"a.jpg": b"a", "a.json": '{"label": ["cat", null], "caption": [null, "a cat"]}'}
    assert index_items(files).tabulate("labels", "captions") == [("a.jpg", ("cat",), ("a cat",))]
