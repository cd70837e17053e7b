"""One compiled function for all losses and one for all compressors, so the engine compiles once."""

from typing import Any

from ratebench.diffusion.compressors import COMPRESSORS
from ratebench.diffusion.losses import LOSSES, Loss, MarginLoss
from ratebench.simd.lanes import inlined

SOFTMAX = -1
"""The code of the loss that has several margins."""
_MARGIN_LOSSES = [loss for loss in LOSSES.values() if isinstance(loss, MarginLoss)]


def code_of(loss: Loss) -> int:
    kinds = [type(each) for each in _MARGIN_LOSSES]
    return kinds.index(type(loss)) if isinstance(loss, MarginLoss) else SOFTMAX


def _choice(own: Any, *others: Any) -> Any:
    """A compiled function of (code, arguments) that calls the function with that number."""
    if not others:
        return inlined(lambda code, arguments: own(*arguments))
    rest = _choice(*others)

    @inlined
    def chosen(code: int, arguments: tuple) -> Any:
        return own(*arguments) if code == 0 else rest(code - 1, arguments)

    return chosen


loss_slope = _choice(*(inlined(loss.slope()) for loss in _MARGIN_LOSSES))
compress = _choice(*(inlined(each.vectorised()) for each in COMPRESSORS))
