"""The seconds of each whole command, on small and large inputs of several kinds."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, print_heading
from benchmarks.speed import write_rotated
from bound3d_ray.formats.ply import read_cloud
from bound3d_ray.formats.scans import find_scans, read_scan
from tests.minio import Minio, use_only_own_server

EXPORTS = "ply", "las", "laz", "pointcept", "boxes"


def seconds(*arguments: object) -> str:
    start = time.perf_counter()
    command = [sys.executable, "-m", "bound3d_ray", *map(str, arguments)]
    ran = subprocess.run(command, capture_output=True, text=True)
    if "LAS has room for" in ran.stderr:
        return "refused"
    assert not ran.returncode, ran.stdout + ran.stderr
    return f"{time.perf_counter() - start:.1f}"


def time_set(name, scans, clicks, out, run, *options, truth=None, classes=()):
    cells = [
        seconds("inspect", scans, *options),
        seconds("label", scans, "--clicks", clicks, "--out", f"{out}/label", *classes, *options),
        seconds("label", scans, "--clicks", clicks, "--out", f"{out}/label"),
        seconds("report", f"{out}/label"),
        seconds("evaluate", f"{out}/label", "--truth", truth) if truth else "",
        *(seconds("export", f"{out}/label", "--format", f, "--out", f"{out}/{f}") for f in EXPORTS),
        seconds("predict", f"{out}/label", scans, "--out", f"{out}/guessed", *options),
        seconds("predict", run, scans, "--out", f"{out}/predicted", *options),
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def random_clicks(path: Path, points: int, classes: int, count: int) -> Path:
    rows = np.random.default_rng(0).choice(points, count, replace=False)
    lines = (f"{row},class{number % classes}\n" for number, row in enumerate(rows))
    path.write_text("".join(["index,label\n", *lines]))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", required=True, help="a trained run, for `predict`")
    run, data = parser.parse_args().run, data_folder()
    titles = "inspect", "label", "label again", "report", "evaluate", *EXPORTS
    print_heading("Input", *titles, "predict, class model", "predict, network")
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)

        def of_folder(name, folder, out):
            truth = folder / "truth" if (folder / "truth").exists() else None
            given = {"truth": truth, "classes": ("--classes", folder / "classes.txt")}
            time_set(name, folder / "scans", folder / "clicks", out, run, **given)

        for name in ("phone", "office"):
            of_folder(f"`{name}`", data / name, work / name)
        [laser] = find_scans(str(data / "samples/las/indoor.laz")).values()
        clicks = random_clicks(work / "laser.csv", len(read_scan(laser).coord), 8, 30)
        time_set("`indoor.laz`", laser.path, clicks, work / "laser", run, "--set", "scans.up=y")
        room = next((data / "scannet/scans").glob("*.ply"))
        clicks = random_clicks(work / "many.csv", len(read_cloud(str(room)).coord), 300, 400)
        time_set("A room with 300 classes", room, clicks, work / "many", run)

        of_folder("`apartment`, with 100 frames", data / "apartment", work / "apartment")

        use_only_own_server()
        server = Minio(work).start()
        try:
            import s3fs

            s3fs.S3FileSystem().mkdir("rooms")
            s3fs.S3FileSystem().put(f"{data}/rescans/", "rooms/", recursive=True)
            places = (f"s3://rooms/{name}" for name in ("scans", "clicks", "out"))
            given = {
                "truth": "s3://rooms/truth",
                "classes": ("--classes", "s3://rooms/classes.txt"),
            }
            time_set("`rescans`, in MinIO", *places, run, **given)
        finally:
            server.close()
        write_rotated(data / "s3dis", work / "rotated")
        of_folder("280 scans", work / "rotated", work / "many-out")


if __name__ == "__main__":
    main()
