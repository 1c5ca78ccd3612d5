"""The objects that an SQLAlchemy session had before a grant, and so may be out of date."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sqlalchemy import inspect, select, tuple_
from sqlalchemy.exc import InvalidRequestError
from sqlalchemy.orm import InstanceState, Mapper, Session, selectinload, undefer

from ._errors import InvalidError

# Databases limit the parameters of a statement.
_OBJECTS_PER_QUERY = 1000
_NEVER_LOADED = ("dynamic", "write_only", "noload", None)


def refuse_changes(session: Session) -> None:
    """A flush would write them over the last holder's work."""
    changed = [*session.deleted, *(each for each in session.dirty if _is_changed(session, each))]
    if changed:
        raise InvalidError(
            f"this session has an unflushed change to an existing {type(changed[0]).__name__}, "
            "which was made without the lock and could overwrite another holder's: make the change "
            "inside the block, or flush the session first if this lock does not protect it"
        )


def _is_changed(session: Session, instance: object) -> bool:
    """A collection that has only gained new objects overwrites nothing."""
    if session.is_modified(instance, include_collections=False):
        return True
    state: InstanceState[Any] = inspect(instance, raiseerr=True)
    histories = (state.attrs[each.key].history for each in state.mapper.relationships)
    return any(
        history.deleted
        or any(inspect(each).has_identity for each in history.added if each is not None)
        for history in histories
    )


@contextlib.contextmanager
def up_to_date(session: Session, is_async: bool) -> Iterator[None]:
    """Has the objects read again before the block, and written after it."""
    if session.identity_map:
        session.flush()
        # In async code an expired attribute cannot be read, so those in use are loaded again.
        states = [inspect(each) for each in session] if is_async else []
        in_use = [(s.object, keys) for s in states if (keys := s.dict.keys() & s.attrs.keys())]
        session.expire_all()
        _reload(session, in_use)
    yield
    session.flush()


def _reload(session: Session, in_use: list[tuple[Any, set[str]]]) -> None:
    groups = defaultdict(list)
    for each, keys in in_use:
        state = inspect(each)
        if not _was_filtered(state):
            groups[state.mapper, _beyond_the_default(state.mapper, keys)].append(state.identity)
    for (mapper, more), identities in groups.items():
        options = [
            (selectinload if key in mapper.relationships else undefer)(getattr(mapper.class_, key))
            for key in more
        ]
        columns = mapper.primary_key
        for start in range(0, len(identities), _OBJECTS_PER_QUERY):
            some = identities[start : start + _OBJECTS_PER_QUERY]
            if len(columns) == 1:
                among = columns[0].in_([identity[0] for identity in some])
            else:
                among = tuple_(*columns).in_(some)
            session.scalars(select(mapper).where(among).options(*options)).unique().all()
    # Only a refresh repeats the options that an object was loaded with.
    for each, keys in in_use:
        if missing := keys - inspect(each).dict.keys():
            with contextlib.suppress(InvalidRequestError):  # Its row has been deleted.
                session.refresh(each, list(missing))


def _beyond_the_default(mapper: Mapper[Any], keys: set[str]) -> frozenset[str]:
    """Those of these attributes that a plain query may leave out."""
    related = (each.key for each in mapper.relationships if each.lazy not in _NEVER_LOADED)
    deferred = (each.key for each in mapper.column_attrs if each.deferred)
    return frozenset(keys.intersection([*related, *deferred]))


def _was_filtered(state: InstanceState[Any]) -> bool:
    """Whether its query had criteria for related objects, which a plain one would drop."""
    return any(
        hasattr(option, "where_criteria")
        or any(step._extra_criteria for step in getattr(option, "context", ()))
        for option in state.load_options
    )
