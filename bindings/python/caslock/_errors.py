"""One class for each kind of error, sorted by what the caller does next."""


class Error(Exception):
    """The base of all. Its message holds no password."""


class BusyError(Error):
    """Another owner still has the lock after `wait`. The `try_` forms return None instead."""


class InvalidError(Error, ValueError):
    """A bad name, option, URL or call. Fix the program or its input."""


class UnavailableError(Error):
    """The database did not answer, or cannot write now. Try again later."""


class RefusedError(Error):
    """The database refuses the login, TLS or a privilege. Fix the set-up."""


class TableError(Error):
    """The table is missing or of a newer format, or the lock's row is damaged."""


class LostError(Error):
    """The lock is no longer held. Stop the work, which may have overlapped with another's."""


class DeadlockError(Error):
    """Waiting would never end. Release the session's other locks, then try again."""


class CancelledError(Error):
    """The client was closed. A cancelled task gets asyncio's CancelledError, not this."""
