"""A network in training: its step, its schedule, and the state that a checkpoint must hold."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from bound3d_ray.config.training import LearningSettings
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.training.augment import Batch
from bound3d_ray.training.loss import Logits, Targets, class_weights, loss_terms, total_loss
from bound3d_ray.training.network import Network
from bound3d_ray.training.states import below, optimizer_state, restore_optimizer

_WARM_UP = 0.05  # of the run
_DECAY_POWER = 0.9
_SEED_STRIDE = 1_000_003


class Trainer:
    def __init__(
        self,
        settings: LearningSettings,
        class_counts: Sequence[int],
        steps: int,
        device: torch.device,
        parallel: Callable[[nn.Module], nn.Module] = lambda network: network,
        regions: Sequence[Sequence[float]] | None = None,
    ) -> None:
        """`parallel` wraps the network so that its gradients are averaged over workers.

        With `regions`, the mean and the spread of their features, the network sees them.
        """
        self._settings, self._steps = settings, steps
        shape = settings.model, len(class_counts), settings.loss.auxiliary > 0
        torch.manual_seed(settings.seed)
        self.network = Network(*shape, regions=bool(regions)).to(device)
        if encoder := self.network.regions:
            encoder.mean[:], encoder.spread[:] = torch.tensor(regions)
        self.averaged = Network(*shape, regions=bool(regions))
        self.averaged.to(device).eval().requires_grad_(False)
        self.averaged.load_state_dict(self.network.state_dict())
        self._forward = parallel(self.network)
        counts = torch.tensor(class_counts, dtype=torch.float32, device=device)
        self._class_weights = class_weights(counts, settings.loss.class_balance)
        parameters, decay = self.network.parameters(), settings.training.weight_decay
        self._optimizer = (
            torch.optim.AdamW(parameters, weight_decay=decay, betas=(0.9, 0.99), fused=True)
            if settings.training.optimizer == "adamw"
            else torch.optim.SGD(parameters, weight_decay=decay, momentum=0.9)
        )

    def learning_rate(self, step: int) -> float:
        warmth = min((step + 1) / (_WARM_UP * self._steps), 1)
        decay = (1 - step / self._steps) ** _DECAY_POWER
        return self._settings.training.learning_rate * warmth * decay

    def step(self, batch: Batch, step: int) -> dict[str, Tensor]:
        """Learns from one batch, and returns its losses and its accuracy on the labels."""
        settings, points = self._settings.loss, len(batch.label)
        # Dropped paths then depend on the step alone, so a resumed run repeats them.
        torch.manual_seed(self._settings.seed + (step + 1) * _SEED_STRIDE)
        main, auxiliary = self._forward(batch.voxels, settings.stop_gradient)
        logits = Logits(
            main[:points],
            main[points:] if len(main) > points else None,
            None if auxiliary is None else auxiliary[points:],
        )
        label, clicked, distance = (torch.from_numpy(part).to(main.device) for part in batch[1:])
        label = label.masked_fill(label >= self.network.classes, UNLABELLED)  # an unlearnt `none`
        targets = Targets(label.long(), clicked, distance / self._settings.boundaries.band)
        terms = loss_terms(logits, targets, self._class_weights, settings)
        loss = total_loss(terms, settings, step / self._steps)

        self._optimizer.param_groups[0]["lr"] = self.learning_rate(step)
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        self._average(step)
        accuracy = (logits.strong.argmax(1) == label).sum() / (label >= 0).sum()
        measures = {"loss": loss, **terms, "accuracy": accuracy}
        return {name: value.detach() for name, value in measures.items()}

    def _average(self, step: int) -> None:
        span = max(min(self._settings.training.averaging * self._steps, step / 4), 1)
        mean, latest = (
            [value for value in network.state_dict().values() if value.is_floating_point()]
            for network in (self.averaged, self.network)
        )
        torch._foreach_lerp_(mean, latest, 1 / span)

    def inherit(self, weights: Mapping[str, Tensor], theirs: list[str], ours: list[str]) -> None:
        self.network.inherit(weights, theirs, ours)
        self.averaged.load_state_dict(self.network.state_dict())

    def state(self) -> dict[str, Tensor]:
        return {
            **self.network.state_dict(prefix="network/"),
            **self.averaged.state_dict(prefix="averaged/"),
            **optimizer_state(self._optimizer),
        }

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.network.load_state_dict(below(state, "network/"))
        self.averaged.load_state_dict(below(state, "averaged/"))
        restore_optimizer(self._optimizer, state)
