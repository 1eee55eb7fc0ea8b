"""Steps that run on a GPU, and what is said when one cannot."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol


class Card(NamedTuple):
    """A step on a GPU takes this as its last argument."""

    device: str
    triton: bool


class OnCard(Protocol):
    def __call__(self, step: Callable[..., Any], /, *arguments: Any) -> tuple[str | None, Any]:
        """Why the step is left to a CPU, or else its result."""


def run_on(card: Card, step: Callable[..., Any], /, *arguments: Any) -> tuple[str | None, Any]:
    import torch

    try:
        return None, step(*arguments, card)
    except torch.OutOfMemoryError:
        problem = "it was too large for the GPU's memory"
    except Exception as error:
        problem = f"on the GPU it raised {type(error).__name__}: {error}".splitlines()[0]
    torch.cuda.empty_cache()  # the other workers on this card may need the room
    return problem, None
