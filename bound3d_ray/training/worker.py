"""The loop that every training worker runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from bound3d_ray.config.training import RelabelSettings
from bound3d_ray.errors import InputError, RunStoppedError, TrainingError
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.training.checkpoint import read_checkpoint, write_checkpoint
from bound3d_ray.training.forests import Forests
from bound3d_ray.training.inference import Ensemble
from bound3d_ray.training.inputs import POINT_CHANNELS, REGION_CHANNELS
from bound3d_ray.training.journal import Journal
from bound3d_ray.training.network import Network, torch_threads
from bound3d_ray.training.progress import Progress, Training
from bound3d_ray.training.relabel import relabel_scene
from bound3d_ray.training.stored_forests import read_forests
from bound3d_ray.training.stored_model import StoredModel
from bound3d_ray.training.stream import batches
from bound3d_ray.training.trainer import Trainer
from bound3d_ray.training.validation import count_scene, validation_scores

Value = TypeVar("Value")
_VALIDATIONS = 5  # in a run


@dataclass(frozen=True)
class Services:
    """What the cluster does for a worker."""

    device: torch.device
    another_round: Callable[[str, Sequence[float]], bool]
    say: Callable[[str], None]
    report: Callable[[dict[str, float]], None]  # all workers call it together
    rank: int = 0
    size: int = 1  # more than one worker need a process group


def round_steps(settings: RelabelSettings, steps: int) -> dict[int, int]:
    """The number of each round, by the step after which it comes."""
    shares = np.linspace(settings.start, 1, settings.maximum - 1)
    due = sorted({max(round(share * steps), 1) for share in shares})
    return {step: number for number, step in enumerate(due, 1)}


def train_here(
    training: Training, first: Progress, share: dict[str, float], say: Callable[[str], None]
) -> Progress:
    """One worker, in this process. PyTorch's seed and threads are left as they were."""
    ledger = ArrivalLedger(training.settings.relabel)
    device = torch.device("cuda" if "GPU" in share else "cpu")
    try:
        with torch_threads(int(share["CPU"])), torch.random.fork_rng([device] * ("GPU" in share)):
            services = Services(device, ledger.report, say, lambda _: None)
            return Worker(training, first, services).run()
    except (InputError, RunStoppedError) as error:
        raise TrainingError(str(error)) from error


class Worker:
    def __init__(self, training: Training, first: Progress, services: Services) -> None:
        self._training, self._services = training, services
        self._rank, self._size = services.rank, services.size
        self._progress, state = read_checkpoint(training.store) or (first, {})
        shape = first.class_counts, first.steps, services.device
        self._trainer = Trainer(training.settings, *shape, self._parallel, first.regions)
        self._outputs = training.with_none()[: len(first.class_counts)]
        if state:
            self._trainer.restore(state)
        elif training.earlier:
            earlier = StoredModel.read(training.earlier)
            self._trainer.inherit(earlier.weights, earlier.outputs(), self._outputs)
        self._journal = Journal(training.store, services.say if self._rank == 0 else lambda _: None)
        self._watch = Stopwatch()

    def run(self) -> Progress:
        progress = self._progress
        if progress.step and self._rank == 0:
            self._services.say(f"Resuming after step {progress.step}")
        settings, last = self._training.settings, self._training.last_step(progress.steps)
        rounds = round_steps(settings.relabel, progress.steps)
        checks = {-(-progress.steps * n // _VALIDATIONS) for n in range(1, _VALIDATIONS + 1)}
        checks = checks | {last} if progress.held_out else set()
        # A network that has yet to see every scene cannot improve on their labels.
        epoch = len(progress.scenes) / settings.training.batch / self._size
        for stop in sorted({*rounds, *checks, last}):
            if progress.step < stop <= last:
                self._train_until(stop)
                is_wanted = any(state.goes_on for state in progress.scenes.values())
                if stop in rounds and stop >= epoch and is_wanted:
                    self._relabel(rounds[stop])
                if stop in checks:
                    self._validate(stop == last)
                self._checkpoint()
        return progress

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
        latest = {name: float(np.mean([one[name] for one in everyone])) for name in means}
        latest["learning_rate"] = self._trainer.learning_rate(progress.step - 1)
        if not math.isfinite(latest["loss"]):
            raise InputError(f"diverged by step {progress.step}; lower training.learning_rate")
        if self._rank == 0:
            self._training.store.fence.check()
        self._count_seconds()
        self._journal.steps(progress, latest)
        self._services.report(latest | {"step": progress.step})

    def _relabel(self, number: int) -> None:
        """The workers do it themselves, since they may hold all that the cluster has."""
        scenes, network = self._progress.scenes, self._shared_network()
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

    def _validate(self, is_last: bool) -> None:
        training, progress, viewing = (
            self._training,
            self._progress,
            self._training.settings.prediction,
        )
        viewing = viewing if is_last else replace(viewing, passes=1)
        model = Ensemble(self._shared_network(), self._forests, viewing)
        with self._watch("validation"):
            assigned = [*progress.held_out.items()][self._rank :: self._size]
            counts = sum(
                self._gather(sum(count_scene(training, *scene, model) for scene in assigned))
            )
        self._count_seconds()
        scores = validation_scores(
            training, np.asarray(counts), progress.step, len(progress.held_out)
        )
        progress.validation.append(scores)
        self._services.report(self._journal.validation(scores) | {"step": progress.step})

    def _shared_network(self) -> Network:
        for statistic in self._trainer.averaged.buffers() if self._size > 1 else ():
            distributed.broadcast(statistic, 0)  # each worker has measured its own
        return self._trainer.averaged

    @cached_property
    def _forests(self) -> dict[str, Forests]:
        path = self._training.store.forests
        return read_forests(path, len(self._outputs)) if self._progress.has_forests else {}

    def _checkpoint(self) -> None:
        training, progress = self._training, self._progress
        if self._rank != 0:
            return
        self._journal.save(progress.step)
        if progress.step == training.last_step(progress.steps):
            StoredModel(
                self._trainer.averaged.weights(),
                training.classes,
                training.classes_listed,
                any(state.colour for state in progress.scenes.values()),
                training.settings,
                [*POINT_CHANNELS, *REGION_CHANNELS * bool(progress.regions)],
                abstains=self._outputs != training.classes,
                forests=self._forests,
            ).write(training.store.model, training.store.fence.write)
        write_checkpoint(training.store, progress, self._trainer.state())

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
        everyone = [value] * self._size
        if self._size > 1:
            distributed.all_gather_object(everyone, value)
        return everyone
