"""Cuts and corrupts files, for the tests of every parser."""

from contextlib import contextmanager

from hypothesis import strategies as st

_JUNK = [
    b"-",
    b"9" * 12,
    b"nan",
    b"1e999",
    b"\xff" * 4,
    b"\0\0\0\0",
    b"[]",
    b'"',
    b"\n",
    b" ",
    b"0",
]

# Where, as a share of the file; and what overwrites it there, or None to cut it off.
damages = st.tuples(
    st.floats(0, 1), st.none() | st.sampled_from(_JUNK) | st.binary(min_size=1, max_size=4)
)


@contextmanager
def damaged(path, damage, within=None):
    """`within` keeps the damage to the file's first bytes."""
    whole, (share, junk) = path.read_bytes(), damage
    at = int(share * min(len(whole), within or len(whole)))
    path.write_bytes(whole[:at] + (junk + whole[at + len(junk) :] if junk else b""))
    try:
        yield
    finally:
        path.write_bytes(whole)
