"""Templates, against a regular expression."""

import random
import re

import pyarrow as pa
import pyarrow.compute as pc

from transforms.core.arrow_lists import TEXT_TYPE
from transforms.tables.inference.templates import compute_templates


def mask_digits(text):
    if len(text.encode()) > 64:
        return "x"
    head, tail = re.fullmatch(r"(\D*0?)(.*)", text).groups()
    return head + re.sub(r"\d", "9", tail)


def test_each_cell_gets_its_template_and_each_template_is_listed_once():
    rng = random.Random(0)
    lengths = rng.choices([0, 1, 2, 3, 5, 9, 60, 70], k=5000)
    texts = ["".join(rng.choices("0017.-xé", k=length)) for length in lengths]
    templates, indices = compute_templates(pa.array(texts, TEXT_TYPE)[10:])
    assert templates.take(indices).to_pylist() == list(map(mask_digits, texts[10:]))
    assert len(templates.unique()) == len(templates)


def test_a_null_that_hides_text_has_the_empty_template():
    texts = pa.array(["12", "3.5"], TEXT_TYPE)
    validity = pc.equal(texts, "12").buffers()[1]
    texts = pa.Array.from_buffers(TEXT_TYPE, 2, [validity, *texts.buffers()[1:]])
    templates, indices = compute_templates(texts)
    assert templates.take(indices).to_pylist() == ["99", ""]
