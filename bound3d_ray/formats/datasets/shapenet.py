"""ShapeNet-Part: `<synset>/<id>.txt`, whose rows end with one of 50 parts."""

from collections.abc import Iterator

from bound3d_ray.formats import xyz
from bound3d_ray.formats.datasets.data_set import DataSet, NamedTruth
from bound3d_ray.formats.fields import truth_of
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.parsing import parsing
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.scene import Truth

_NAME = "ShapeNet-Part"
CATEGORIES = {  # with their numbers of parts, which are numbered in this order
    "02691156": ("airplane", 4),
    "02773838": ("bag", 2),
    "02954340": ("cap", 2),
    "02958343": ("car", 4),
    "03001627": ("chair", 4),
    "03261776": ("earphone", 3),
    "03467517": ("guitar", 3),
    "03624134": ("knife", 2),
    "03636649": ("lamp", 4),
    "03642806": ("laptop", 2),
    "03790512": ("motorbike", 6),
    "03797390": ("mug", 2),
    "03948459": ("pistol", 3),
    "04099429": ("rocket", 3),
    "04225987": ("skateboard", 3),
    "04379243": ("table", 3),
}
_PARTS = [name for name, parts in CATEGORIES.values() for _ in range(parts)]
CLASSES = tuple(f"{name}_{number}" for number, name in enumerate(_PARTS))


def find(listing: Listing) -> Iterator[Scan]:
    shapes = (file for file in listing.left(".txt") if file.path.split("/")[-2] in CATEGORIES)
    for file in listing.take(shapes):
        yield Scan(listing.name(file.path), file.path, [file], data_set=_NAME, labels=(file,))


def _read_truth(scan: Scan) -> NamedTruth:
    with parsing(scan.path):
        part = truth_of(xyz.read_fields(scan.labels[0]), None, 0, len(CLASSES)).segment
    return Truth(part, instance=part), CLASSES


DATA_SETS = [DataSet(_NAME, "SYNSET/ID.txt", CLASSES, _read_truth, up="y")]
