"""Every change to a runtime's Python objects comes through here, so that it can be taken out."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

INHERITED = object()

# Whether the changes are for one block of opstat.profile(), and whether that block has ended.
are_temporary = are_out = False
# By the owner's id and the name: the owner, its own value before, and ours.
made: dict[tuple[int, str], tuple[Any, object, object]] = {}


def replace(owner: Any, name: str, value: object) -> None:
    """The owner is a class or a module."""
    if are_out or (id(owner), name) in made:
        return
    if are_temporary:
        made[id(owner), name] = owner, vars(owner).get(name, INHERITED), value
    setattr(owner, name, value)


def take_out() -> None:
    """One that the program has wrapped in turn must stay, and then serves the next block too."""
    for key, (owner, before, ours) in list(made.items()):
        name = key[1]
        now = vars(owner).get(name)
        if now is ours:
            delattr(owner, name) if before is INHERITED else setattr(owner, name, before)
        if now is ours or now is before:
            del made[key]
