"""Listings that fetch several pages at once, against the keys that are there."""

import random
from concurrent.futures import Future
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bound3d_ray.store.files import list_files
from bound3d_ray.store.s3 import Buckets
from bound3d_ray.store.s3_listing import list_objects


class Pages:
    """A request is answered one turn after the answer that it waited for."""

    def __init__(self, keys, size):
        self.keys, self.size, self.requests, self.turn = sorted(keys), size, 0, 0

    def __call__(self, request):
        after = request.get("ContinuationToken", request.get("StartAfter", ""))
        found = [key for key in self.keys if key.startswith(request["Prefix"]) and key > after]
        page, answer, due = found[: self.size], Future(), self.turn + 1
        self.requests += 1

        def result():
            self.turn = max(self.turn, due)
            more = {"IsTruncated": True, "NextContinuationToken": page[-1]} if found != page else {}
            return {"Contents": [{"Key": key} for key in page]} | more

        answer.result = result
        return answer


@given(st.sets(st.text("ab0/.- é😀", min_size=1, max_size=6), max_size=60), st.integers(1, 5))
def test_every_key_is_listed_once(keys, size):
    pages = Pages({f"k/{key}" for key in keys} | {"j", "k", "k0"}, size)
    listed = [entry["Key"] for entry in list_objects(pages, "k/", in_parts=True)]
    assert sorted(listed) == sorted(f"k/{key}" for key in keys)
    assert pages.requests <= 2 * (len(keys) // size) + 1


@pytest.mark.parametrize("pattern", ["room{:04}.ply", "{0:x}/scan.ply"])
def test_most_pages_wait_for_no_other(pattern):
    keys = [pattern.format(number) for number in range(4000)]
    together, in_turn = Pages(keys, 4), Pages(keys, 4)
    assert len(list(list_objects(together, "", in_parts=True))) == len(keys)
    assert len(list(list_objects(in_turn, "", in_parts=False))) == len(keys)
    assert together.turn < 100 < in_turn.turn == 1000


@pytest.mark.parametrize(
    ("endpoint", "bucket", "expected"),
    [
        ("https://s3.eu-west-1.amazonaws.com", "scans", True),
        ("https://s3.eu-west-1.amazonaws.com", "scans--euw1-az1--x-s3", False),
        ("http://127.0.0.1:9000", "scans", False),
    ],
)
def test_only_a_server_that_keeps_the_order_is_asked_for_parts(endpoint, bucket, expected):
    system = mock.Mock(**{"s3.meta.endpoint_url": endpoint})
    assert Buckets.lists_in_parts(system, bucket) == expected


def test_a_real_server_gives_every_name_size_and_version(s3, empty_bucket, monkeypatch):
    async def three_to_a_page(self, method, *more, call=Buckets._call_s3, **request):
        few = {"MaxKeys": 3} if method == "list_objects_v2" else {}
        return await call(self, method, *more, **request, **few)

    draw = random.Random(0)
    names = {
        "".join(draw.choices(["a", "a/", "-", " b", "+", "%41", "&<", "é"], k=3)) + "x.ply"
        for _ in range(80)
    }
    hidden = {f".{number}" for number in range(7)} | {"a/.git/config"}
    s3.pipe({f"{empty_bucket}/k/{name}": name.encode() for name in names | hidden})
    monkeypatch.setattr(Buckets, "_call_s3", three_to_a_page)
    listed = list_files(f"{empty_bucket}/k")
    assert listed.keys() == names
    for name, entry in listed.items():
        assert (entry.size, entry.version) == (len(name.encode()), s3.info(entry.path)["ETag"])
