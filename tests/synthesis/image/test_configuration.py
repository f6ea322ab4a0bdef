"""Packing configuration words."""

import pytest

from systemorph.rtl.dna_fabric import words
from systemorph.sw.synthesis.image.configuration import pack


def test_a_field_that_does_not_fit_is_refused_rather_than_cut():
    assert pack(words.TIME, {"phase": 127, "stage": 1}) == 255
    with pytest.raises(ValueError, match="phase"):
        pack(words.TIME, {"phase": 128})
