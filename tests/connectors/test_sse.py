import itertools
import random
import time

import pytest

from mechanician.connectors.http import sse

STREAM = (
    ': comment\r\n\r\nevent: one\r\ndata: {"text": "é\u2028😀"}\r\n\r\n'
    'data:\n\ndata:{"over":\ndata: "lines"}\n\ndata: {"last": 1}\n'
).encode()


def test_chunking_never_changes_the_events():
    rng = random.Random(1)
    for _ in range(300):
        cuts = sorted(rng.choices(range(len(STREAM)), k=rng.randrange(30)))
        chunks = [STREAM[a:b] for a, b in itertools.pairwise([0, *cuts, None])]
        assert list(sse.events(chunks)) == [{"text": "é\u2028😀"}, {"over": "lines"}, {"last": 1}]


def test_half_an_event_is_left_out_and_nothing_is_read_after_the_end():
    assert list(sse.events([b'data: {}\n\ndata: {"a'])) == [{}]
    assert list(sse.events(itertools.chain([b"data: [DONE]\n\n"], itertools.repeat(b"x")))) == []


@pytest.mark.parametrize("form", [b"%b", b"data: %b\n", b": %b\n\n"])
def test_an_endless_line_event_or_stream_is_refused(form):
    with pytest.raises(ValueError, match="100 MB"):
        list(sse.events(itertools.repeat(form % (b"x" * 2**20))))


def test_a_long_stream_that_is_paced_loses_nothing():
    def chunks():
        for number in range(200):
            if number % 20 == 0:
                time.sleep(0.001)
            yield b'data: {"n": %d}\n\n' % number

    assert [event["n"] for event in sse.events(chunks())] == list(range(200))
