"""Label quality with the default settings: the given clicks, and others drawn at random."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import (
    HEADINGS,
    data_folder,
    figures,
    label_set,
    print_heading,
    print_row,
    probe_figures,
)
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config.execution import ClusterSettings

DRAWS = 10
SETS = (
    ("s3dis", "s3dis", ()),
    ("scannet", "scannet", ()),
    ("apartment", "apartment", ()),
    ("apartment", "apartment, no views", ("views.use_edges=false",)),
)


def main() -> None:
    data = data_folder()
    with tempfile.TemporaryDirectory() as scratch, ray_session(ClusterSettings()):
        print_heading("Set", "Clicks", *HEADINGS)
        for name, title, overrides in SETS:
            out = Path(scratch, title)
            label_set(data / name, out, *overrides)
            print_row([title, "given"], figures(data / name, out))
            drawn = []
            for seed in range(DRAWS):
                label_set(data / name, out, *overrides, f"seed={seed}", clicks="per-object")
                drawn.append(figures(data / name, out))
            print_row([title, f"mean of {DRAWS} draws"], np.mean(drawn, 0).tolist())
        print_heading("Set", "Probes on the surface", "Coverage", "Purity")
        label_set(data / "office", Path(scratch, "office"))
        print_row(["office"], probe_figures(data / "office", Path(scratch, "office")))


if __name__ == "__main__":
    main()
