"""Generates tables and text. Each function writes to `path`."""

import csv
import json
import math
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from pathlib import Path
from pydoc_data.topics import topics

from numpy.random import Generator

_NAMES = ("Ada", "Chen", "Imani", "Olga")
_CITIES = ("Lagos", "Lima", "Oslo", "Seoul")


def write_prose(path: Path, rng: Generator) -> None:
    """Writes the language reference that comes with Python, as one text."""
    path.write_text("\n".join(topics.values()), "utf-8")


def write_documents(path: Path, rng: Generator) -> None:
    """Writes each topic of the language reference as a row of JSON Lines."""
    _write_json_lines(path, ({"text": text} for text in topics.values()))


def write_questions(path: Path, rng: Generator) -> None:
    """Writes sums as questions and answers."""
    rows = ({"question": question, "answer": answer} for question, answer in _generate_sums(rng))
    _write_json_lines(path, rows)


def write_chats(path: Path, rng: Generator) -> None:
    """Writes sums as conversations."""
    conversations = (
        [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        for question, answer in _generate_sums(rng)
    )
    _write_json_lines(path, ({"messages": messages} for messages in conversations))


def write_sessions(path: Path, rng: Generator) -> None:
    """Writes a JSON array of sessions, each with the ids of the items that a user has viewed."""
    sessions = [
        {"user": f"user{index}", "items": rng.integers(0, 1 << 20, rng.integers(1, 200)).tolist()}
        for index in range(2000)
    ]
    path.write_text(json.dumps(sessions))


def write_tagged_sentences(path: Path, rng: Generator) -> None:
    """Writes sentences with entity tags, in the CoNLL layout."""
    sentences = (
        f"{rng.choice(_NAMES)}\tB-person\nflew\tO\nto\tO\n{rng.choice(_CITIES)}\tB-location\n"
        f"in\tO\n{year}\tO\n\n"
        for year in range(1930, 2030)
    )
    path.write_text("".join(sentences))


def write_plants(path: Path, rng: Generator) -> None:
    """Writes 120 plants of each of three species, sorted by species."""
    rows = (
        (species, round(rng.normal(height, 4), 3), rng.poisson(height / 5))
        for species, height in (("aster", 40), ("fern", 60), ("reed", 90))
        for _ in range(120)
    )
    _write_csv(path, ("species", "height_cm", "leaf_count"), rows)


def write_pixel_rows(path: Path, rng: Generator) -> None:
    """Writes 100 images of noise in the layout of Kaggle's MNIST: a label, then 784 pixels."""
    rows = ((index % 10, *rng.integers(0, 256, 784)) for index in range(100))
    _write_csv(path, ("label", *(f"pixel{index}" for index in range(784))), rows)


def write_weather(path: Path, rng: Generator) -> None:
    """Writes two years of daily temperatures for each city."""
    rows = (
        (city, date(2024, 1, 1) + timedelta(day), round(rng.normal(15 - 9 * math.cos(day / 58)), 1))
        for city in _CITIES
        for day in range(731)
    )
    _write_csv(path, ("location", "date", "temperature"), rows)


def _generate_sums(rng: Generator) -> Iterable[tuple[str, str]]:
    for left, right in enumerate(rng.integers(1, 1000, 200)):
        yield f"What is {left} plus {right}?", f"It is {left + right}."


def _write_json_lines(path: Path, rows: Iterable[object]) -> None:
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
