"""The loop that every training worker runs, in a process group that is already set up."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from bound3d_ray.config.training import RelabelSettings
from bound3d_ray.errors import InputError
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.training.checkpoint import read_checkpoint, write_checkpoint
from bound3d_ray.training.journal import Journal
from bound3d_ray.training.progress import Progress, Training
from bound3d_ray.training.relabel import relabel_scene
from bound3d_ray.training.stored_model import StoredModel
from bound3d_ray.training.stream import batches
from bound3d_ray.training.trainer import Trainer

Value = TypeVar("Value")


@dataclass(frozen=True)
class Services:
    """What the cluster does for a worker."""

    device: torch.device
    another_round: Callable[[str, Sequence[float]], bool]
    say: Callable[[str], None]
    report: Callable[[dict[str, float]], None]  # all workers call it together


def round_steps(settings: RelabelSettings, steps: int) -> dict[int, int]:
    """The number of each round, by the step after which it comes."""
    shares = np.linspace(settings.start, 1, settings.maximum - 1)
    due = sorted({max(round(share * steps), 1) for share in shares})
    return {step: number for number, step in enumerate(due, 1)}


class Worker:
    def __init__(self, training: Training, first: Progress, services: Services) -> None:
        self._training, self._services = training, services
        self._rank, self._size = distributed.get_rank(), distributed.get_world_size()
        self._progress, state = read_checkpoint(training.store) or (first, {})
        counts, steps = first.class_counts, first.steps
        self._trainer = Trainer(training.settings, counts, steps, services.device, self._parallel)
        if state:
            self._trainer.restore(state)
        self._journal = Journal(training.store, services.say if self._rank == 0 else lambda _: None)
        self._watch = Stopwatch()
        self._latest: dict[str, float] = {}

    def run(self) -> None:
        progress = self._progress
        if progress.step and self._rank == 0:
            self._services.say(f"Resuming after step {progress.step}")
        rounds = round_steps(self._training.settings.relabel, progress.steps)
        last = self._training.last_step(progress.steps)
        for stop in sorted({*rounds, last}):
            if progress.step < stop <= last:
                self._train_until(stop)
                if stop in rounds and any(state.goes_on for state in progress.scenes.values()):
                    self._relabel(rounds[stop])
                self._checkpoint()

    def _train_until(self, stop: int) -> None:
        training, progress, every = self._training, self._progress, self._training.workers
        names = list(progress.scenes)
        assigned = names[self._rank % len(names) :: self._size]
        paths = [training.store.sample(name, progress.scenes[name].round) for name in assigned]
        stream = batches(training, paths, self._rank, range(progress.step, stop))
        measured = []
        while progress.step < stop:
            with self._watch("waiting"):
                batch = next(stream)
            with self._watch("learning"):
                measured.append(self._trainer.step(batch, progress.step))
            progress.step += 1
            saving = progress.step % every.checkpoint_every == 0 and progress.step < stop
            if saving or progress.step % every.report_every == 0 or progress.step == stop:
                self._report(measured)
                measured = []
            if saving:
                self._checkpoint()

    def _report(self, measured: list[dict[str, Tensor]]) -> None:
        progress, seconds = self._progress, self._watch.seconds
        means = {k: torch.stack([m[k] for m in measured]).mean().item() for k in measured[0]}
        means["waiting"] = seconds["waiting"] / (seconds["waiting"] + seconds["learning"])
        everyone = self._gather(means)
        self._latest = {name: float(np.mean([one[name] for one in everyone])) for name in means}
        self._latest["learning_rate"] = self._trainer.learning_rate(progress.step - 1)
        if not math.isfinite(self._latest["loss"]):
            raise InputError(f"diverged by step {progress.step}; lower training.learning_rate")
        if self._rank == 0:
            self._training.store.fence.check()
        self._count_seconds()
        self._journal.steps(progress, self._latest)

    def _relabel(self, number: int) -> None:
        """The workers do it themselves, since they may hold all that the cluster has."""
        scenes, network = self._progress.scenes, self._trainer.averaged
        for statistic in network.buffers():  # each worker has measured its own
            distributed.broadcast(statistic, 0)
        due = [name for name, state in scenes.items() if state.goes_on]
        with self._watch("rounds"):
            ask = self._services.another_round
            done = {
                name: relabel_scene(self._training, name, scenes[name], number, network, ask)
                for name in due[self._rank :: self._size]
            }
            for states in self._gather(done):
                scenes.update(states)
        self._count_seconds()
        self._journal.round(self._progress, number)

    def _checkpoint(self) -> None:
        training, progress = self._training, self._progress
        if self._rank == 0:
            self._journal.save(progress.step)
            if progress.step == training.last_step(progress.steps):
                StoredModel(
                    self._trainer.averaged.backbone.state_dict(),
                    training.classes,
                    training.classes_listed,
                    any(state.colour for state in progress.scenes.values()),
                    training.settings,
                ).write(training.store.model, training.store.fence.write)
            write_checkpoint(training.store, progress, self._trainer.state())
        self._services.report(self._latest | {"step": progress.step})

    def _count_seconds(self) -> None:
        total = self._progress.seconds
        for seconds in self._gather(dict(self._watch.seconds)):
            for stage, spent in seconds.items():
                total[stage] = total.get(stage, 0) + spent / self._size
        self._watch.seconds.clear()

    def _parallel(self, network: nn.Module) -> nn.Module:
        if self._size == 1:
            return network
        return DistributedDataParallel(network, broadcast_buffers=False)

    def _gather(self, value: Value) -> list[Value]:
        everyone: list[Any] = [None] * self._size
        distributed.all_gather_object(everyone, value)
        return everyone
