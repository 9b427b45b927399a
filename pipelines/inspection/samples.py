"""`tfr samples`: writes the generated inputs that the manual's examples use."""

from pathlib import Path

import numpy as np

from pipelines.inspection.result import CommandResult
from pipelines.samples import media, tables

_WRITER_BY_NAME = {
    "photos": media.write_photos,
    "segmentation": media.write_segmentation,
    "color_masks": media.write_color_masks,
    "coco": media.write_coco,
    "clips": media.write_clips,
    "tones": media.write_tones,
    "prose.txt": tables.write_prose,
    "documents.jsonl": tables.write_documents,
    "questions.jsonl": tables.write_questions,
    "chats.jsonl": tables.write_chats,
    "sessions.json": tables.write_sessions,
    "tagged.conll": tables.write_tagged_sentences,
    "plants.csv": tables.write_plants,
    "pixels.csv": tables.write_pixel_rows,
    "weather.csv": tables.write_weather,
}


def run_command(directory: str) -> CommandResult:
    """Writes each sample that `directory` lacks. An existing file or directory is left as it is."""
    Path(directory).mkdir(parents=True, exist_ok=True)
    paths = [Path(directory, name) for name in _WRITER_BY_NAME]
    for path in paths:
        if not path.exists():
            _WRITER_BY_NAME[path.name](path, np.random.default_rng(0))
    return CommandResult(list(map(str, paths)), {"paths": list(map(str, paths))})
