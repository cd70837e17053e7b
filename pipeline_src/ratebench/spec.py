"""The base of every config section, and the wording of validation errors."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    model_validator,
)

from ratebench.errors import InputError, suggest

LARGEST = 1e100
"""The limit on a number that the computations square, or multiply by others like it."""
MAX_ITERATIONS = 1_000_000_000

Bounded = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
NotNegative = Annotated[float, Field(ge=0, le=LARGEST)]
Positive = Annotated[float, Field(gt=0, le=LARGEST)]


def as_list(raw: Any) -> Any:
    """Let one value stand for a list of one."""
    return raw if isinstance(raw, list | tuple) else [raw]


Name = TypeVar("Name")
Claims = Annotated[tuple[Name, ...], BeforeValidator(as_list)] | None
"""The names of the claims that a study tests. None stands for all."""


class Spec(BaseModel):
    """A config section: immutable, with no unknown key and no NaN or infinity."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, raw: Any) -> Any:
        for key in raw if isinstance(raw, dict) else ():
            if key not in cls.model_fields:
                raise InputError(f"unknown key; {suggest(key, cls.model_fields)}", (str(key),))
        return raw


SpecT = TypeVar("SpecT", bound=Spec)


def extend(base: type[SpecT], title: str, about: str | None, fields: dict[str, Any]) -> type[SpecT]:
    """A section with more keys than `base`. Each field is a pair of its type and its default."""
    # The class has no source, and pydantic would search every caller's for docstrings.
    options = {"use_attribute_docstrings": False}
    return create_model(title, __base__=base, __doc__=about, __cls_kwargs__=options, **fields)


def parse(model: type[SpecT], raw: Any) -> SpecT:
    """Validate `raw`, or raise one InputError that names the key at fault."""
    try:
        return model.model_validate(raw)
    except ValidationError as failure:
        errors = [_reword(error, raw) for error in failure.errors()]
    # A value that fits no member of a union fails once per member; the deepest is the most exact.
    deepest = max(
        (error for error in errors if error.key[: len(errors[0].key)] == errors[0].key),
        key=lambda error: (len(error.key), "valid" not in error.problem),
    )
    raise deepest


def _reword(error: Any, raw: Any) -> InputError:
    key = _written_path(error["loc"], raw)
    context, found = error.get("ctx", {}), error["input"]
    match error["type"]:
        case "value_error" if isinstance(cause := context["error"], InputError):
            return InputError(cause.problem, key + cause.key)
        case "value_error":
            return InputError(str(context["error"]), key)
        case "missing":
            return InputError("this key is required", (*key, str(error["loc"][-1])))
        case "union_tag_not_found":
            return InputError("this key is required", (*key, "kind"))
        case _ if found is None:
            return InputError("has no value; give it one, or remove the key", key)
        case "union_tag_invalid":
            remedy = suggest(context["tag"], re.findall("'(.*?)'", context["expected_tags"]))
            return InputError(f"unknown kind '{context['tag']}'; {remedy}", (*key, "kind"))
        case "literal_error":
            remedy = suggest(found, re.findall("'(.*?)'", context["expected"]))
            return InputError(f"unknown value {found!r}; {remedy}", key)
        case "model_type" | "dict_type" | "model_attributes_type":
            return InputError(f"should be a valid mapping of keys to values, not {found!r}", key)
        case "less_than_equal" | "greater_than_equal" if (
            abs(limit := next(iter(context.values()))) > 1e11
        ):
            return InputError(f"is past the limit of {limit:g} (got {found!r:.60})", key)
        case "string_type" if isinstance(found, bool):
            return InputError("YAML reads yes, no, on and off as true or false; add quotes", key)
    return InputError(f"{error['msg'].removeprefix('Input ')} (got {found!r:.60})", key)


def _written_path(location: tuple[Any, ...], raw: Any) -> tuple[str, ...]:
    """The parts of a pydantic location that the user wrote, without the names of union members."""
    path = []
    for part in location:
        in_list = isinstance(raw, list | tuple) and isinstance(part, int)
        if in_list or (isinstance(raw, dict) and part in raw):
            raw = raw[part]
            path.append(str(part))
    return tuple(path)
