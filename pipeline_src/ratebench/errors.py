"""The errors that users are meant to see, each as one message with no traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A config or a file cannot be used. `key` is the path of the config key at fault."""

    def __init__(self, problem: str, key: tuple[str, ...] = ()) -> None:
        super().__init__(problem, key)
        self.problem = problem
        self.key = key

    def __str__(self) -> str:
        return f"{'.'.join(self.key)}: {self.problem}" if self.key else self.problem


class RunError(RuntimeError):
    """The input is sound, but a cell, the cluster or the disk failed."""


@contextmanager
def under_key(*key: str) -> Iterator[None]:
    """Put `key` in front of the key of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(error.problem, key + error.key) from None


def suggest(word: object, choices: Iterable[str]) -> str:
    """The remedy for an unknown word: its nearest choice, or all of them."""
    choices = list(choices)
    nearest = get_close_matches(str(word), choices, n=1)
    nearest = nearest or get_close_matches(str(word).lower(), choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(choices)}"
