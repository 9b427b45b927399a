"""Tasks parse annotation files and manifests, so that the join need not open them."""

import json

import pytest

from transforms.sources.media.scan_stage import ScanInputs

NAMES = [f"{index:04}.jpg" for index in range(3)]
BOX = {"x": 10, "y": 10, "width": 20, "height": 20, "rectanglelabels": ["cat"]}
SIZE = {"original_width": 100, "original_height": 100}
RESULT = {"from_name": "a", "to_name": "b", "type": "rectanglelabels", "value": BOX, **SIZE}
COCO = {
    "images": [{"id": name, "file_name": name} for name in NAMES],
    "annotations": [{"image_id": name, "category_id": "c", "bbox": [2, 2, 5, 5]} for name in NAMES],
    "categories": [{"id": "c", "name": "cat"}],
}
CVAT_IMAGE = '<image name="{}"><box label="cat" xtl="2" ytl="2" xbr="7" ybr="7"/></image>'
DOCUMENTS = {
    "coco.json": json.dumps(COCO),
    "cvat.xml": f"<annotations>{''.join(map(CVAT_IMAGE.format, NAMES))}</annotations>",
    "tasks.json": json.dumps(
        [{"data": {"image": name}, "annotations": [{"result": [RESULT]}]} for name in NAMES]
    ),
    "rows.csv": "".join(["path,label\n", *(f"{name},cat\n" for name in NAMES)]),
    "stems.csv": "".join(["image_id,label\n", *(f"{name[:4]},cat\n" for name in NAMES)]),
    "rows.jsonl": "".join(json.dumps({"path": name, "label": "cat"}) + "\n" for name in NAMES),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_join_uses_what_a_task_has_parsed(index_items, tmp_path, monkeypatch, name):
    merge_results = ScanInputs.merge_results

    def merge_and_change_file(step, results):
        listing = merge_results(step, results)
        path = tmp_path / "call0/input" / name
        path.write_text(path.read_text().replace("cat", "dog"))
        return listing

    monkeypatch.setattr(ScanInputs, "merge_results", merge_and_change_file)
    files = dict.fromkeys(NAMES, b"a") | {name: DOCUMENTS[name] + "\n" * 70_000}
    labels = {
        item.file.name: item.annotation.labels if item.annotation else [item.labels]
        for item in index_items(files).items
    }
    assert labels == {name: ["cat"] for name in NAMES}
