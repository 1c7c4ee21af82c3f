"""A record in abi/: facts about an interface, one to a line, which must all stay true."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

# Such as {"field gpurt_handle.size": "at 16, size_t"}.
Facts = dict[str, str]


class Unreadable(Exception):
    pass


@dataclass(frozen=True)
class Subject:
    name: str
    read: Callable[[], Facts]
    objection_to_adding: Callable[[str, str, Facts], str | None]
    """Given a new key, its fact, and the old facts."""
    may_change: Callable[[str, Facts, Facts], bool] = lambda key, old, new: False
    required: tuple[str, ...] = ()
    """Keys without which a record is damaged."""

    def breaks(self, old: Facts, new: Facts) -> Iterator[str]:
        for key, fact in old.items():
            if new.get(key) != fact and not self.may_change(key, old, new):
                yield f"{key} was `{fact}`, and is " + (f"`{new[key]}`" if key in new else "gone")
        for key in sorted(new.keys() - old.keys()):
            if objection := self.objection_to_adding(key, new[key], old):
                yield f"{key} is new, but {objection}"


def load(record: Path, required: tuple[str, ...]) -> Facts:
    lines = record.read_text().splitlines()
    facts = {key: fact for key, _, fact in (line.partition(": ") for line in lines)}
    if not facts or not all(facts.values()) or not all(key in facts for key in required):
        raise Unreadable(f"{record} is damaged: restore it")
    return facts


def save(record: Path, facts: Facts) -> None:
    keys = sorted(facts, key=lambda key: key.split()[::-1])
    record.write_text("".join(f"{key}: {facts[key]}\n" for key in keys))


def check(subject: Subject, record: Path, rewrite: bool) -> bool:
    new = subject.read()
    if not rewrite and not record.exists():
        raise Unreadable(f"there is no {record}: make it with ./dev abi --record")
    old = load(record, subject.required) if record.exists() else {}
    if found := list(subject.breaks(old, new)):
        print(f"{subject.name} breaks its record:", *found, sep="\n  ", file=sys.stderr)
        return False
    if rewrite:
        save(record, new)
        print(f"{subject.name}: recorded {len(new)} facts")
    else:
        print(f"{subject.name}: keeps all {len(old)} recorded facts")
        if added := new.keys() - old.keys():
            print(f"  and adds {len(added)}, which ./dev abi --record would protect")
    return True


def hold(subject: Subject, record: Path, rewrite: bool) -> int:
    """An exit status: 1 for a break, and 2 if it cannot tell."""
    try:
        return 0 if check(subject, record, rewrite) else 1
    except (Unreadable, OSError) as error:
        print(f"cannot check {subject.name}: {error}", file=sys.stderr)
        return 2
