"""What `Deduplicate(within=...)` must give, in the obvious Python, and streams to try it on."""

import random
from typing import NamedTuple

import reference
from apache_beam.testing.test_stream import TestStream
from apache_beam.transforms.window import TimestampedValue
from duplicate_oracle import Oracle


class Post(NamedTuple):
    time: float
    id: str
    tenant: str
    body: str


FIELDS = {"id": "id", "text": "body"}


def decided(posts, within, oracle=None, ngram=1, group=lambda post: post.tenant):
    """Gives the posts that stay, and (time, id, kept id) for each of the others."""
    oracle, kept, removed = oracle or Oracle([]), {}, []
    for post in sorted(posts, key=lambda post: (post.time, reference.id_key(post.id))):
        tokens = set(reference.tokens(post.body, "symbols", ngram))
        recent = {
            other: other_tokens
            for other, other_tokens in kept.items()
            if post.time - other.time <= within and group(other) == group(post)
        }
        same = [other for other in recent if (other.id, other.body) == (post.id, post.body)]
        if best := oracle.best(tokens, recent) or next(iter(same), None):
            removed.append((post.time, post.id, best.id))
        else:
            kept[post] = tokens
    return sorted(kept), sorted(removed)


def random_posts(seed, count=60, seconds=40, tenants="ab"):
    """Chains of edits, ties in time, empty texts, and redeliveries at once and later."""
    rng, words = random.Random(seed), [f"w{number}" for number in range(40)]
    bodies, posts = [[]], []
    for place, number in enumerate(rng.sample(range(count), count)):
        body = list(rng.choice(bodies[-5:]))
        if rng.random() < 0.2:
            body = rng.sample(words, rng.choice([0, 1, 3, 9, 12, 12, 15]))
        elif rng.random() < 0.7:
            body = [*body[rng.randrange(2) :], rng.choice(words)]
        bodies.append(body)
        time = place * seconds // count + rng.choice([0, 0, 0.25, 1, 2.5, 7])
        posts.append(Post(float(time), str(number), rng.choice(tenants), " ".join(body)))
        if rng.random() < 0.15:
            posts.append(posts[-1]._replace(time=time + rng.choice([0.0, 0.0, 1.0, 9.0])))
    return posts


def arrivals(posts, seed, steps=6):
    """Gives lists of posts out of order, each with the highest watermark that makes none late."""
    rng = random.Random(seed)
    delay = rng.choice([0, 5, 1000])
    order = sorted(posts, key=lambda post: post.time + rng.uniform(0, delay))
    cuts = sorted(rng.sample(range(1, len(order)), steps - 1))
    for start, stop in zip([0, *cuts], [*cuts, len(order)], strict=True):
        yield order[start:stop], min((post.time for post in order[stop:]), default=None)


def stream_of(steps):
    """Makes a `TestStream` of dicts from (posts, watermark or None) pairs."""
    stream, reached = TestStream(), None
    for posts, watermark in steps:
        if posts:
            stream.add_elements([TimestampedValue(post._asdict(), post.time) for post in posts])
        if watermark not in (None, reached):
            stream.advance_watermark_to(reached := watermark)
    return stream.advance_watermark_to_infinity()
