"""The config's models of a step and a strategy, in which any number may be a list to choose from.

They are derived from the models of single values, so a new method's keys need no edit here.
"""

from functools import cache, reduce
from operator import or_
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import Discriminator, Field, JsonValue, Tag, model_validator
from pydantic.fields import FieldInfo

from ratebench.diffusion import spec
from ratebench.errors import InputError
from ratebench.spec import Spec, extend

TUNED = "tuned"
"""The value that asks for a range of our own."""
SECTIONS = ("step", "compression", "server")
"""The keys of a strategy that hold further numbers."""
MOST_LISTED = 100
_TUNABLE = ("mu", "gamma")


@cache
def opened(model: type[Spec]) -> type[Spec]:
    """The model with lists allowed, or the model itself if it has no number."""
    fields = {}
    for name, field in model.model_fields.items():
        members = _members(field.annotation)
        if name in SECTIONS and all(each is NoneType or _is_model(each) for each in members):
            union = reduce(or_, [opened(each) if _is_model(each) else each for each in members])
            kinds = "kind" if sum(map(_is_model, members)) > 1 else None
            fields[name] = union, _like(field, discriminator=kinds)
        elif _is_number(members[0]):
            fields[name] = _one_or_many(name, field, members[0]), _like(field)
    return extend(model, model.__name__, model.__doc__, fields) if fields else model


def _members(annotation: Any) -> list[Any]:
    """The types of a union, however it is nested."""
    if get_origin(annotation) in (Union, UnionType):
        return [member for each in get_args(annotation) for member in _members(each)]
    if get_origin(annotation) is Annotated and not _is_number(annotation):
        return _members(get_args(annotation)[0])
    return [annotation]


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Spec)


def _is_number(annotation: Any) -> bool:
    bare = get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation
    return bare in (int, float)


def _like(field: FieldInfo, **more: Any) -> Any:
    return Field(field.default, description=field.description, **more)


def _one_or_many(name: str, field: FieldInfo, number: Any) -> Any:
    def form(value: Any) -> str:
        is_word = name in _TUNABLE and isinstance(value, str) and value.isalpha()
        return "many" if isinstance(value, list | tuple) else "word" if is_word else "one"

    entry: Any = Annotated[number, Field(), *field.metadata]
    forms = [
        Annotated[field.annotation, *field.metadata, Tag("one")],
        Annotated[list[entry], Field(min_length=1, max_length=MOST_LISTED), Tag("many")],
        *[Annotated[Literal["tuned"], Tag("word")]] * (name in _TUNABLE),
    ]
    return Annotated[reduce(or_, forms), Discriminator(form)]


Listed = Annotated[list[JsonValue], Field(min_length=1, max_length=MOST_LISTED)]


class Custom(spec.Custom):
    __doc__ = spec.Custom.__doc__

    choices: dict[str, Listed] = Field(default_factory=dict)
    """Keyword arguments to choose, each from its list. A list in `options` is passed on whole."""

    @model_validator(mode="after")
    def _given_once(self) -> Self:
        for name in sorted(self.choices.keys() & {*self.options, *self.files}):
            raise InputError("this argument is given twice; remove one", ("choices", name))
        return self


if TYPE_CHECKING:  # A type checker cannot read models that are derived as the program runs.
    OpenStep = spec.Step
    OpenStrategy = spec.AnyStrategy
else:
    OpenStep = opened(spec.Step)
    OpenStrategy = Annotated[
        reduce(or_, map(opened, [*spec.BUILT_IN.values(), Custom])), Field(discriminator="kind")
    ]
