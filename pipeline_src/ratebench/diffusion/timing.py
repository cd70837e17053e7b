"""The key `timing`: what a gradient and a message take, at each node and on each link."""

from typing import Self

from pydantic import Field, model_validator

from ratebench.diffusion.spec import SomeNodes
from ratebench.errors import InputError
from ratebench.spec import NotNegative, Positive, Spec


class NodeValues(Spec):
    """A value that differs from place to place."""

    attribute: str | None = None
    """The attribute, or the column, of the network's file that holds the values."""
    scale: Positive = 1.0
    """The factor on that attribute, such as 0.001 if it is in milliseconds."""
    nodes: dict[str, NotNegative] = Field(default_factory=dict)
    """The values of some nodes, by name."""
    default: NotNegative | None = None
    """The value wherever no other is given."""

    @model_validator(mode="after")
    def _scales_something(self) -> Self:
        if self.scale != 1 and self.attribute is None:
            raise InputError("only an `attribute` is scaled; give one, or remove this", ("scale",))
        return self


class LinkValues(NodeValues):
    """A link with no value of its own takes the slower of those of its two nodes."""

    links: list[tuple[str, str, NotNegative]] = Field(default_factory=list)
    """The values of some links, as in [[a, b, 0.02]]."""


class SlowNodes(SomeNodes):
    """Nodes whose gradients take longer: named, or drawn with the config's seed."""

    factor: Positive


class Timing(Spec):
    """Each value is one number, a list with one for each node, or a mapping."""

    gradient: NotNegative | list[NotNegative] | NodeValues = 0.0
    """The seconds that a node takes for one gradient."""
    latency: NotNegative | list[NotNegative] | LinkValues = 0.0
    """The seconds that a message takes, however short it is."""
    bandwidth: Positive | list[Positive] | LinkValues | None = None
    """The bits that a link carries in a second; by default without limit."""
    slow: SlowNodes | None = None

    @property
    def link_attributes(self) -> list[str]:
        given = (each for each in (self.latency, self.bandwidth) if isinstance(each, LinkValues))
        return [each.attribute for each in given if each.attribute]

    @model_validator(mode="after")
    def _takes_time(self) -> Self:
        if not (self.gradient or self.latency or self.bandwidth):
            raise InputError("nothing takes any time; give `gradient`, `latency` or `bandwidth`")
        if self.slow and not self.gradient:
            raise InputError("slow nodes take longer for a gradient; give `gradient`", ("slow",))
        return self
