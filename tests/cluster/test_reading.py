"""Very many reads from a bucket leave the driver, also where no cluster was named."""

from unittest import mock

import pytest

from bound3d_ray.cluster.reading import FROM_ITEMS, reader_for
from bound3d_ray.config.loading import Config


@pytest.mark.parametrize(("items", "requests"), [(FROM_ITEMS, 1), (FROM_ITEMS // 500, 500)])
def test_many_reads_start_ray_and_fewer_do_not(monkeypatch, items, requests):
    start = mock.Mock(side_effect=InterruptedError)
    monkeypatch.setattr("bound3d_ray.cluster.session.ray_session", start)
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    read, numbers = reader_for(Config()), list(range(items))
    assert read(str, numbers[1:], "s3://rooms", requests) == [*map(str, numbers[1:])]
    with pytest.raises(InterruptedError):
        read(str, numbers, "s3://rooms", requests)
