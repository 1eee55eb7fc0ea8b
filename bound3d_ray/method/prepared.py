"""The whole method: a scene's boundaries are found once, and any clicks then spread within them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from bound3d_ray.arrays import Ints
from bound3d_ray.method.backends.backend import CPU, Backend
from bound3d_ray.method.boundaries.edges import EdgeView
from bound3d_ray.method.boundaries.find import Boundaries, find_boundaries
from bound3d_ray.method.collection.class_model import ClassModel, SceneModel
from bound3d_ray.method.collection.features import PatchDescription
from bound3d_ray.method.collection.judge import Knowledge
from bound3d_ray.method.geometry.graph import Graph, connect
from bound3d_ray.method.geometry.nodes import Nodes, voxel_downsample
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.method.propagation.rounds import clicks_alone, propagate
from bound3d_ray.method.propagation.unclicked import label_unclicked
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.scene import NONE, Cloud, Labels, class_key, with_none
from bound3d_ray.settings import Settings

AnotherRound = Callable[[Sequence[float]], bool]


class PreparedScene(NamedTuple):
    graph: Graph
    boundaries: Boundaries

    def label(
        self,
        points: Ints,
        labels: Ints,
        settings: Settings,
        another_round: AnotherRound | None = None,
        backend: Backend = CPU,
        model: SceneModel | None = None,
        patches: PatchDescription | None = None,
    ) -> Labels:
        """Without `another_round`, the scene keeps a ledger of its own."""
        if not len(points):
            return clicks_alone(*self, points, labels)
        another_round = another_round or partial(ArrivalLedger(settings.rounds).report, "")
        return propagate(
            *self, points, labels, settings, another_round, backend, Knowledge(model, patches)
        )

    def label_unclicked(self, model: ClassModel, scene: str, settings: Settings) -> Labels:
        """The sure labels, which index the model's classes."""
        # A model that knows one scene alone has no trees that have not seen it.
        unseen = model.for_scene(scene) or model.for_scene("")
        return label_unclicked(*self, settings, Knowledge(unseen))

    def predict(self, model: ClassModel, settings: Settings, abstain: bool) -> Labels:
        """A label for every point of a new scan. They index the model's classes `with_none`."""
        none = [*map(class_key, with_none(model.classes))].index(NONE) if abstain else None
        return label_unclicked(*self, settings, Knowledge(model.whole()), True, none)


def prepare_scene(
    nodes: Nodes,
    edges: Iterable[EdgeView],
    settings: Settings,
    known: Boundaries | None = None,
    backend: Backend = CPU,
    watch: Stopwatch | None = None,
) -> PreparedScene:
    """`known` are the boundaries that an earlier run found in the same input."""
    watch = watch or Stopwatch()
    with watch("graph" + backend.suffix):
        graph = connect(nodes, settings.cloud, backend.nearest_neighbours)
    with watch("boundaries" + backend.suffix):
        return PreparedScene(graph, known or find_boundaries(graph, edges, settings, backend))


def prepare_cloud(
    cloud: Cloud, settings: Settings, edges: Iterable[EdgeView] = ()
) -> PreparedScene:
    return prepare_scene(voxel_downsample(*cloud, settings.cloud.voxel), edges, settings)
