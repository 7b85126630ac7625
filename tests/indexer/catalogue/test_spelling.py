"""Hints for a filter that is spelt otherwise than what is stored."""

from tests.support.pictures import jpeg
from ticnn.types.filters import Filter

HINTS = {
    "Colour=blue": "No image has the metadata field 'Colour'. Did you mean 'colour'?",
    "color=blue": "No image has the metadata field 'color'. Did you mean 'colour'?",
    "weight=1": "No image has the metadata field 'weight'. Check its spelling.",
    "colour = blue": "No image has the value ' blue' in 'colour'. Did you mean 'blue'?",
    "colour=green|BLUE": "No image has the value 'BLUE' in 'colour'. Did you mean 'blue'?",
    "shelf=top": "No image has the value 'top' in 'shelf'. Did you mean 'top '?",
    "colour=blue": "",
    "colour=green": "",
    "colour!=BLUE": "",
    "colour=\0": "",
}


def test_the_stored_spelling_is_suggested(either):
    either.add(jpeg(1), "a.jpg", {"colour": "blue", "shelf": "top "})
    warnings = {
        text: " ".join(either.filter_warnings(Filter.parse([text]), found=False)) for text in HINTS
    }
    assert warnings == HINTS
    assert either.filter_warnings(Filter.parse(["colour=blue|BLUE"]), found=True) == []
