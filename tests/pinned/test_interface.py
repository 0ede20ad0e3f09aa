"""A program written against the release keeps working. `interface.json` is what it may use."""

import json
from pathlib import Path

import pytest

from tests.pinned.interface import breaks, describe, signature


def test_nothing_public_is_gone_or_changed():
    pinned = json.loads(Path(__file__).with_name("interface.json").read_text())
    found = list(breaks(pinned, describe()))
    assert not found, "\n".join(found)


def released(a, b=1, *, c=2): ...


@pytest.mark.parametrize(
    ("later", "is_compatible"),
    [
        (lambda a, b=1, *, c=2: 0, True),
        (lambda a, b=1, d=3, *, c=2, e=4: 0, True),
        (lambda a=0, b=1, c=2, **more: 0, True),
        (lambda a, b=1: 0, False),
        (lambda a, d=3, b=1, *, c=2: 0, False),
        (lambda a, b=1, *, c=2, d: 0, False),
        (lambda a, b=1, *, c=3: 0, False),
        (lambda a, b, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, /, b=1, *, c=2: 0, False),
        (lambda x, b=1, *, c=2: 0, False),
    ],
)
def test_only_optional_additions_pass(later, is_compatible):
    assert (not list(breaks(signature(released), signature(later)))) == is_compatible
