"""The index of records, against a plain dictionary."""

import codecs
import pickle

from hypothesis import given
from hypothesis import strategies as st

from bound3d_ray.store.records import (
    SceneRecord,
    decode_index,
    decode_record,
    encode_record,
    updated_index,
)


def record(scene, etag="", stamp=""):
    more = {"labelled": {"côté table": 3}, "arrival_rates": [0.1], "etag": etag, "stamp": stamp}
    return SceneRecord(scene, "key", f"{scene}.ply", 3, 0, [f"of {etag}"], **more)


def versions(records):
    return {name: (found, found.etag, found.stamp) for name, found in records.items()}


RUN = st.dictionaries(
    st.sampled_from(["a", "b", "site/c", "two\nlines"]), st.tuples(*[st.sampled_from("12")] * 2)
)


@given(st.lists(RUN, max_size=5))
def test_the_index_holds_each_scenes_last_record_and_is_written_only_for_a_change(runs):
    index, expected = b"", {}
    for run in runs:
        records = {scene: record(scene, *version) for scene, version in run.items()}
        written = updated_index(index, list(records.values()))
        assert (written is None) == (versions(expected | records) == versions(expected))
        index, expected = written or index, expected | records
        assert versions(decode_index(index)) == versions(expected)


def test_nothing_is_kept_of_an_index_whose_checksum_is_wrong():
    index = bytearray(updated_index(b"", [record("a"), record("b")]))
    index[-8] ^= 1
    assert list(decode_index(updated_index(bytes(index), [record("b")]))) == ["b"]


def test_a_record_that_an_editor_gave_a_byte_order_mark_still_opens():
    assert decode_record(codecs.BOM_UTF8 + encode_record(record("a"))) == record("a")


def test_records_from_tasks_arrive_whole_and_share_the_names_of_their_classes():
    sent = record("a", "1", "2")
    first, second = (pickle.loads(pickle.dumps(sent)) for _ in range(2))
    assert versions({"a": first}) == versions({"a": sent})
    assert next(iter(first.labelled)) is next(iter(second.labelled))
