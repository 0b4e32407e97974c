"""Seeded damage to bytes and text."""


def mutate(random, data):
    """One byte changed, added or dropped, or the end cut off."""
    at, byte = random.randrange(len(data)), bytes([random.choice(b"\0\n\r %.:/=aA0\xff")])
    head, tail = data[:at], data[at + 1 :]
    return random.choice([head + byte + tail, head + byte + data[at:], head + tail, head])


def split(random, data):
    """As a network might deliver it."""
    cuts = sorted(random.randrange(len(data) + 1) for _ in range(random.choice([0, 0, 1, 3, 9])))
    pieces = (data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    return [piece for piece in pieces if piece]
