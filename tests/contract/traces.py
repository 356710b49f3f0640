"""A user whose id, details and ratings can be found in a file's bytes."""

import struct

USER, TOWN, RATING, TIME = "zelda@example.org", "Llanfairpwll", 3.14159265358, 1234567890.123
TRACES = [USER.encode(), TOWN.encode(), struct.pack("<d", RATING), struct.pack("<d", TIME)]


def introduce(rec):
    rec.update(
        [(USER, item, RATING, TIME) for item in range(8)], users=[{"user": USER, "town": TOWN}]
    )


def traces(path):
    raw = b"".join(each.read_bytes() for each in path.parent.iterdir())
    return [trace for trace in TRACES if trace in raw]
