"""The config section `rls`: fit kernel RLS to a table and score it on held-out rows."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from ratebench.data.spec import DataSpec, as_list
from ratebench.errors import InputError
from ratebench.spec import Spec

MAX_CANDIDATES = 100

Gammas = Annotated[
    tuple[PositiveFloat, ...],
    BeforeValidator(as_list),
    Field(min_length=1, max_length=MAX_CANDIDATES),
]
Alphas = Annotated[
    tuple[NonNegativeFloat, ...],
    BeforeValidator(as_list),
    Field(min_length=1, max_length=MAX_CANDIDATES),
]

_PARAMETERS = {
    "linear": (),
    "polynomial": ("gamma", "degree", "coef0"),
    "rbf": ("gamma",),
    "laplacian": ("gamma",),
    "matern": ("gamma", "nu"),
}


class Kernel(Spec):
    """A kernel on the encoded features. The parameters mean what they mean in `KernelRLS`."""

    kind: Literal["rbf", "laplacian", "matern", "polynomial", "linear"] = "rbf"
    gamma: Gammas | None = None
    """One value, or candidates. By default, a search that starts at the median-distance value."""
    degree: int = Field(3, ge=1)
    """The polynomial kernel's degree."""
    coef0: NonNegativeFloat = 1.0
    """The polynomial kernel's constant."""
    nu: float = 1.5
    """The Matérn kernel's smoothness: 0.5, 1.5 or 2.5."""

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        for key, field in type(self).model_fields.items():
            if key not in ("kind", *_PARAMETERS[self.kind]) and getattr(self, key) != field.default:
                raise InputError(f"the {self.kind} kernel has no {key}; remove the key", (key,))
        if self.nu not in (0.5, 1.5, 2.5):
            raise InputError("choose from 0.5, 1.5, 2.5", ("nu",))
        return self


class Study(Spec):
    """Kernel RLS on one table, with α and γ selected on its training rows."""

    data: DataSpec
    task: Literal["auto", "regression", "classification"] = "auto"
    """`auto` classifies when the target is text or has two values."""
    kernel: Kernel = Kernel()
    alpha: Alphas = (0.001, 0.01, 0.1, 1.0, 10.0)
    """The regularization in (K + αI)c = y: one value, or candidates."""
    test_fraction: float = Field(0.2, gt=0, lt=1)
    """The share of rows held out for scoring."""
    refit: bool = False
    """Whether the saved model is fitted again on all rows, after the scores are taken."""
    solver: Literal["auto", "cholesky", "cg", "nystrom"] = "auto"
    centers: int = Field(1000, ge=1, le=20_000)
    """The number of centres of the `nystrom` solver."""
    chunk_size: int | None = Field(None, ge=16)
    """Rows per tile of the kernel matrix. Chosen from the size by default."""
