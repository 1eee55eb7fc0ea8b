"""What each part of the method adds."""

import tempfile
from pathlib import Path

from benchmarks.common import HEADINGS, data_folder, figures, label_set, print_heading, print_row

PAPER = str(Path(__file__).parents[1] / "configs/paper.yaml")
_QUICK = "pictures=false", "cluster.executor=local"
VARIANTS = (
    ("default", None, ()),
    ("random rays", None, ("rays.sampling=random",)),
    ("no rays", None, ("rays.count=0",)),
    ("no fill", None, ("fill.enabled=false",)),
    ("no class model", None, ("collection.sample=0",)),
    ("no likeness", None, ("fill.likeness=0",)),
    ("one round", None, ("rounds.maximum=1",)),
    ("`paper.yaml`", PAPER, ()),
    ("`paper.yaml`, random rays", PAPER, ("rays.sampling=random",)),
    ("`paper.yaml`, one round", PAPER, ("rounds.maximum=1",)),
)


def main() -> None:
    data = data_folder()
    with tempfile.TemporaryDirectory() as scratch:
        print_heading("Set", "Variant", *HEADINGS)
        for name in ("s3dis", "scannet"):
            for title, config, overrides in VARIANTS:
                label_set(data / name, Path(scratch, name), *overrides, *_QUICK, config=config)
                print_row([name, title], figures(data / name, Path(scratch, name)))


if __name__ == "__main__":
    main()
