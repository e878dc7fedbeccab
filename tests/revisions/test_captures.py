import zlib
from datetime import UTC, datetime

import pytest

from beam_ssj.revisions.formats.captures import Capture, revisions_of


def capture(day, text, digest="", refers_to=""):
    packed = b"" if text is None else zlib.compress(text.encode())
    moment = datetime(2020, 1, day, tzinfo=UTC)
    return Capture("http://a.org/", moment, text is None, str(day), digest, packed, refers_to)


@pytest.mark.parametrize(
    ("last_digest", "revisit", "text"),
    [
        ("B", {"refers_to": "1"}, "a"),
        ("B", {"digest": "A"}, "a"),
        ("", {"digest": "A"}, "a"),
        ("B", {}, "b"),
        ("", {"digest": "C"}, "b"),
        ("B", {"digest": "C"}, None),
    ],
)
def test_a_revisit_has_the_text_of_its_original(last_digest, revisit, text):
    captures = capture(3, None, **revisit), capture(1, "a", "A"), capture(2, "b", last_digest)
    assert [revision.text for revision in revisions_of(captures)] == ["a", "b", text]
