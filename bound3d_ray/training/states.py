"""An optimizer's state as named tensors, which is all that a checkpoint can hold."""

from collections.abc import Mapping

from torch import Tensor
from torch.optim import Optimizer


def optimizer_state(optimizer: Optimizer) -> dict[str, Tensor]:
    moments = optimizer.state_dict()["state"]
    return {f"optimizer/{n}/{name}": moments[n][name] for n in moments for name in moments[n]}


def restore_optimizer(optimizer: Optimizer, state: Mapping[str, Tensor]) -> None:
    moments: dict[int, dict[str, Tensor]] = {}
    for key, value in below(state, "optimizer/").items():
        number, name = key.split("/")
        moments.setdefault(int(number), {})[name] = value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})


def below(state: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {
        key.removeprefix(prefix): tensor for key, tensor in state.items() if key.startswith(prefix)
    }
