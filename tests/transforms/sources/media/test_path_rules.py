"""The rules for names that run for each listed file."""

import posixpath
from itertools import product

from transforms.sources.media import path_rules


def test_split_suffix_equals_splitext():
    for length in range(7):
        for name in map("".join, product("a./", repeat=length)):
            assert path_rules.split_suffix(name) == posixpath.splitext(name)
