"""A labelled scene, opened again from its store and not from its scan."""

import numpy as np
import pyarrow as pa

from bound3d_ray.errors import InputError, naming
from bound3d_ray.formats.label_table import cloud_and_labels, objects_in, open_table
from bound3d_ray.method.geometry.nodes import Nodes, voxel_downsample
from bound3d_ray.method.prepared import PreparedScene, prepare_scene
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord


class StoredScene:
    """Its arrays hold the scan's `record.points` rows, and then any samples of a mesh's faces."""

    def __init__(
        self, store: LabelStore, record: SceneRecord, classes: list[str], settings: Settings
    ) -> None:
        self.record, self._store, self._settings = record, store, settings
        self.path = store.path("labels", record.scene)
        with open_table(self.path) as table:
            if record.samples:
                with open_table(store.path("surfaces", record.scene)) as surface:
                    if len(surface) != record.samples:
                        raise InputError("damaged; delete it, and label the scene again")
                    table = pa.concat_tables([table, surface])
            (self.cloud, self.labels), self.objects = (
                cloud_and_labels(table, classes),
                objects_in(table),
            )

    def nodes(self) -> Nodes:
        upright = self.record.axes().upright_cloud(self.cloud)
        is_old, passed_over = self.record.noise is None, np.isnan(self.labels.boundary_distance)
        with naming(self.path):
            return voxel_downsample(*upright, self._settings.cloud.voxel, is_old, passed_over)

    def prepare(self, as_labelled: bool = False) -> PreparedScene:
        """Boundaries that the store lacks are found anew, without views, unless `as_labelled`."""
        settings, scene, nodes = self._settings, self.record.scene, self.nodes()
        stored = self._store.read_boundaries(scene, None)
        shape = len(nodes.coord), -(-settings.cloud.neighbours // 8)
        known = stored.boundaries if stored and stored.boundaries.blocked.shape == shape else None
        if as_labelled and not known:
            raise InputError(
                f"{self._store.path('boundaries', scene)}: missing, damaged, or found with other "
                "settings than the store's config.yaml; delete it and run `label` again"
            )
        with naming(self.path):
            return prepare_scene(nodes, (), settings, known)
