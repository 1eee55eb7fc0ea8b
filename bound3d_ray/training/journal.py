"""Training's measures, as lines for the terminal and as TensorBoard events."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import RecordWriter

from bound3d_ray.store.run_store import RunStore
from bound3d_ray.training.progress import Progress


class Journal:
    def __init__(self, store: RunStore, say: Callable[[str], None]) -> None:
        self._store, self._say = store, say
        self._events: list[Event] = []

    def steps(self, progress: Progress, measures: Mapping[str, float]) -> None:
        self._add("train", progress.step, measures)
        left = sum(progress.seconds.values()) * (progress.steps / progress.step - 1)
        values = ", ".join(f"{name} {value:.3g}" for name, value in measures.items())
        self._say(
            f"Step {progress.step}/{progress.steps}: {values}; {timedelta(0, int(left))} left"
        )

    def round(self, progress: Progress, number: int) -> None:
        states = progress.scenes.values()
        relabelled = sum(state.round == number for state in states)
        going_on = sum(state.goes_on for state in states)
        rate = sum(state.arrival_rates[-1] for state in states) / len(states)
        measures = {"relabelled": relabelled, "going_on": going_on, "arrival_rate": rate}
        self._add("rounds", progress.step, measures)
        self._say(
            f"Round {number}: {relabelled} of {len(states)} scene(s) relabelled, "
            f"{going_on} go on; arrival rate {rate:.3f}"
        )

    def validation(self, scores: Mapping[str, Any]) -> dict[str, float]:
        """Returns the measures, named for a tracker."""
        ious = {name: figures["iou"] for name, figures in scores["classes"].items()}
        overall = {key: scores[key] for key in ("miou", "clicks_right") if scores[key] is not None}
        measures = overall | {f"iou/{name}": iou for name, iou in ious.items()}
        self._add("validation", scores["step"], measures)
        of_clicks = f", {overall.get('clicks_right')}% of the clicks right" * (len(overall) > 1)
        self._say(
            f"Validation at step {scores['step']}: mIoU {scores['miou']} against the spread "
            f"labels{of_clicks}\n  " + ", ".join(f"{name} {iou:.0f}" for name, iou in ious.items())
        )
        return {f"validation/{name}": value for name, value in measures.items()}

    def _add(self, group: str, step: int, measures: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=f"{group}/{k}", simple_value=v) for k, v in measures.items()]
        self._events.append(Event(wall_time=time.time(), step=step, summary=Summary(value=values)))

    def save(self, step: int) -> None:
        """One file a checkpoint, since an object in a bucket cannot be appended to."""
        with TemporaryDirectory() as folder:
            file = Path(folder, "events")
            with closing(RecordWriter(str(file))) as records:
                for event in self._events:
                    records.write(event.SerializeToString())
            self._store.fence.write(self._store.events(step), file.read_bytes())
        self._events.clear()
