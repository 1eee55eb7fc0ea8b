"""What a scene will cost, as far as its listing or its record tells."""

from bound3d_ray.formats.scan_record import Scan

SMALL_TASK_BYTES = 1 << 29
_BYTES_PER_SCAN_BYTE = 24
_COMPRESSED, _COMPRESSION = (".laz", ".e57", ".npz"), 4  # points to a byte, against PLY
_FUSION_BYTES = 1 << 31
_BYTES_PER_POINT = 16  # in a PLY
_POINTS_PER_SECOND = 300_000  # that one core labels
_SECONDS_PER_SCENE, _SECONDS_PER_CAPTURE = 0.03, 3.0
_POINTS_FOR_A_GPU = 300_000


def gains_from_gpu(scan: Scan) -> bool:
    """In `label`. docs/gpu.md has the times that this follows from."""
    return _points(scan) >= _POINTS_FOR_A_GPU


def scan_memory(scan: Scan) -> int:
    return points_memory(_points(scan)) if scan.clouds else _FUSION_BYTES


def points_memory(points: int) -> int:
    return max(SMALL_TASK_BYTES, _BYTES_PER_SCAN_BYTE * _BYTES_PER_POINT * points)


def scan_seconds(scan: Scan) -> float:
    return points_seconds(_points(scan)) + _SECONDS_PER_CAPTURE * bool(scan.frame_files)


def points_seconds(points: int) -> float:
    return _SECONDS_PER_SCENE + points / _POINTS_PER_SECOND


def _points(scan: Scan) -> int:
    sizes = (
        cloud.size * (_COMPRESSION if cloud.path.lower().endswith(_COMPRESSED) else 1)
        for cloud in scan.clouds
    )
    return sum(sizes) // _BYTES_PER_POINT
