"""A labelled scene, opened again from its store and not from its scan."""

from bound3d_ray.errors import InputError, naming
from bound3d_ray.formats.label_table import read_whole
from bound3d_ray.method.geometry.nodes import voxel_downsample
from bound3d_ray.method.prepared import PreparedScene, prepare_scene
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord


class StoredScene:
    def __init__(
        self, store: LabelStore, record: SceneRecord, classes: list[str], settings: Settings
    ) -> None:
        self.record, self._store, self._settings = record, store, settings
        self.path = store.path("labels", record.scene)
        self.cloud, self.labels = read_whole(self.path, classes)

    def prepare(self, as_labelled: bool = False) -> PreparedScene:
        """Boundaries that the store lacks are found anew, without views, unless `as_labelled`."""
        settings, scene = self._settings, self.record.scene
        with naming(self.path):
            upright = self.record.axes().upright_cloud(self.cloud)
            nodes = voxel_downsample(*upright, settings.cloud.voxel, self.record.noise is None)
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
