"""The owners of locks."""

import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Self, Unpack

from . import _native, _process, _reclaim, _threads, _waiting
from ._admin import Admin
from ._errors import CancelledError, Error, InvalidError, UnavailableError
from ._info import Holder
from ._job import Job
from ._lead import AsyncWork, Leader, Work
from ._locker import Locker
from ._mutex import Mutex, Owners
from ._options import (
    AcquireOptions,
    ClientOptions,
    Duration,
    acquire_options,
    client_options,
    period,
    scheduled,
    text,
)
from ._watch import Watch

if TYPE_CHECKING:
    import asyncio


class Client(Locker, Admin):
    """The connections and background threads for one lock table. Thread-safe.

    `url` is sqlite:/PATH, postgresql://... or mysql://..., also as SQLAlchemy spells them; or
    memory:, for tests. It is checked at once, and connected to on first use. `password` is called
    at each connect, on a thread of its own.

    With no `url` it uses the command's variables: CASLOCK_URL, and CASLOCK_TABLE if that is set.

    Each acquisition through a client is a new owner, so it never re-enters: use a session. In the
    child of a fork it holds nothing, and opens connections of its own.
    """

    _liveness_file: _native.LivenessFile | None = None
    _covered_in: _process.Process | None = None

    def __init__(
        self,
        url: str | None = None,
        *,
        password: Callable[[], str] | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        if url is None:
            if not (url := os.getenv("CASLOCK_URL")):
                raise InvalidError("no database: give Client a URL, or set CASLOCK_URL")
            if options.get("table") is None:
                options["table"] = os.getenv("CASLOCK_TABLE") or None
        if not isinstance(url, str):
            raise TypeError(f"url must be a str, not {type(url).__name__}")
        if password is not None and not callable(password):
            raise TypeError(
                "password must be a function that returns it: a fixed one goes in the URL"
            )
        self._url = os.fsencode(url)
        self._options = client_options(options)
        self._password = password
        self._closed = False
        self._thread_owners = Owners()
        self._watches: set[Watch] = set()
        self._made_in = _process.current()
        with self._made_in.opening:
            self._native_client = self._make_client(self._url)
        self._database = self._native_client.database()
        self._address = (self._url, self._database, options.get("table"))
        if options.get("reap_every") is not None:
            self._locker()  # The reaper is a first use.

    @property
    def database(self) -> str:
        """The database, without its password or parameters."""
        return self._database

    def session(self) -> "Session":
        """One owner for several locks: it re-enters them, and its deadlocks are detected."""
        return Session(self)

    def lock(self, name: str, **options: Unpack[AcquireOptions]) -> Mutex:
        """A named lock to use in place of a `threading.Lock` or `RLock`. It takes nothing yet."""
        return Mutex(self, name, options)

    def lead(
        self,
        name: str,
        work: Work,
        *,
        stop: _waiting.Flag | None = None,
        **options: Unpack[AcquireOptions],
    ) -> None:
        """Stands by for the lock, through any outage, and then calls `work(lock, stop)`.

        The work's `stop` is a `threading.Event`. It is set by a loss, which comes `grace` before
        the lease can end, and by this call's `stop`, an event that a signal handler may set. The
        work must then return within `lock.remaining`.

        After a loss this stands by again, also if the work raised `LostError`. It returns None
        once `stop` is set, or when the work returns with no loss. Any other exception goes on.
        """
        Leader(self, name, options).run(work, stop)

    async def lead_async(
        self,
        name: str,
        work: AsyncWork,
        *,
        stop: "asyncio.Event | None" = None,
        **options: Unpack[AcquireOptions],
    ) -> None:
        """As `lead`, for an async function. Each `stop` is an `asyncio.Event`."""
        await Leader(self, name, options).run_async(work, stop)

    def watch(
        self,
        name: str,
        callback: Callable[[list[Holder]], object],
        *,
        on_error: Callable[[Error], object] | None = None,
    ) -> Watch:
        """Tells `callback` who holds a lock: at first, and within about 250 ms of each change.

        If the database cannot tell, `on_error` or else the log hears of it once, and the holders
        follow when it can. The calls come in order, on a thread of their own.
        """
        return Watch(self, name, callback, on_error)

    def job(
        self,
        name: str,
        *,
        wait: Duration | None = 0,
        keep_for: Duration | None = None,
        once_per: Duration | None = None,
        time_zone: str | None = None,
        period_start: str | None = None,
        schedule: str | None = None,
        start_within: Duration | None = None,
        retry: bool = True,
        record: bool = False,
        **options: Unpack[AcquireOptions],
    ) -> Job:
        """Decorates a function, plain or async, that every host schedules and one should run.

        A call that finds the lock busy returns None. After a call that succeeds, the lock stays
        taken for `keep_for`. In the function, `current_lock()` is its lock.

        A call succeeds by returning, or by its own `sys.exit(0)`. If it returns work that is still
        to be done, such as a task, a future or a generator, it fails with `TypeError`.

        With `once_per`, such as "1d", it succeeds once in each period, and later calls return None.
        Periods go by the database's clock in `time_zone`, by default UTC, and one begins at
        `period_start`, such as "03:30" or "Mon 03:30". After a failure the next call runs it again,
        unless `retry` is False. `record` keeps each run for `caslock history`.

        With `schedule`, such as "30 2 * * 1-5" or "@monthly", a period runs from one firing to the
        next. A call more than `start_within` after its period began returns None.
        """
        if schedule is not None:
            if once_per is not None or period_start is not None:
                raise InvalidError("schedule takes the place of once_per and period_start")
            periods = scheduled(schedule, time_zone)
        elif once_per is not None:
            periods = period(once_per, time_zone, period_start)
        elif (time_zone, period_start, start_within) == (None, None, None) and retry:
            periods = None
        else:
            raise InvalidError(
                "time_zone, period_start, start_within and retry are for a period: "
                "give once_per or schedule"
            )
        if periods is not None and keep_for is not None:
            raise InvalidError(
                "keep_for would keep the other hosts waiting: give schedule or once_per alone"
            )
        return Job(
            self,
            name,
            wait,
            options,
            keep_for=keep_for,
            period=periods,
            start_within=start_within,
            retry=retry,
            record=record,
        )

    def close(self) -> None:
        """Cancels the waits, reports every lock still held as lost, and releases it.

        It also happens at exit, and when the client holds no lock and nothing refers to it.
        """
        process = _process.current()
        with process.opening:
            self._closed = True
        for watch in self._watches.copy():
            watch.close()
        _waiting.run(self._native_client.close)
        process.log.flush()
        process.holdings.sweep()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<caslock.Client {self.database!r}>"

    @property
    def _client(self) -> Self:
        return self

    def _admin(self) -> _native.Admin:
        self._locker()
        return _native.Admin(self._native_client)

    def _make_client(self, url: bytes) -> _native.Client:
        log, notices = _process.current().log, _process.current().notices
        ticket = notices.subscribe_weakly(self, Client._on_password_wanted) if self._password else 0
        return _native.Client(url, self._options, log.mailbox, notices.mailbox, ticket)

    def _prepare(self, process: _process.Process) -> None:
        """Comes before the first use in each process."""
        if self._password:
            process.notices.start()
        # At exit no thread may start, and locks must still work.
        with contextlib.suppress(UnavailableError):
            process.log.start()
        process.prepare_exit()

    def _open(self) -> _native.Locker:
        if self._closed:
            raise CancelledError("the Client is closed")
        if self._made_in is not _process.current():
            self._native_client, self._made_in = self._make_again(), _process.current()
        return self._native_client.locker()

    def _make_again(self) -> _native.Client:
        """In the child of a fork, which may have another folder or environment."""
        client = self._make_client(self._url)
        if client.database() != self._database and self._database.startswith("sqlite:"):
            _, mark, parameters = self._url.partition(b"?")
            client = self._make_client(os.fsencode(self._database) + mark + parameters)
        if client.database() != self._database:
            raise InvalidError(
                f"the URL meant {self._database} before the fork, and now means "
                f"{client.database()}: give it in full, with an absolute path"
            )
        return client

    def _acquire_options(self, given: AcquireOptions) -> _native.AcquireOptions:
        options = acquire_options(given)
        if not given.get("reclaim"):
            return options
        with self._made_in.opening:
            if self._covered_in is not self._made_in:
                self._liveness_file = _reclaim.cover_children(self._native_client)
                self._covered_in = self._made_in
        return options if self._liveness_file else acquire_options(given | {"reclaim": False})

    def _owners(self, name: bytes) -> list[str]:
        """Those who hold or await a lock, as the database has them."""
        return _waiting.run(lambda: self._native_client.owners(name))

    def _on_password_wanted(self) -> None:
        _threads.run_apart(self._answer_password)

    def _answer_password(self) -> None:
        assert self._password
        try:
            password, failure = text("the password", self._password()), b""
        except Exception as error:
            password, failure = b"", text("the error", f"{type(error).__name__}: {error}")
        # A reaper may ask while its client is still being made.
        with _process.current().opening:
            self._native_client.answer_password(password, failure)


class Session(Locker):
    """One owner of many locks, for one thread, greenlet or task at a time.

    Asking again for a name that it holds re-enters, and the name is free when the last of its locks
    is released. When sessions wait for each other in a cycle, in any processes, the request that
    closed it raises `DeadlockError`. In the child of a fork it is a new owner.
    """

    def __init__(self, client: Client) -> None:
        self._parent = client
        self._last_request: _native.Request | None = None

    @property
    def id(self) -> int:
        """The last part of its locks' `owner`."""
        self._locker()
        return self._session.id()

    def hold_count(self, name: str) -> int:
        """How many unreleased locks of this name it has."""
        self._locker()
        return self._session.hold_count(text("name", name))

    @property
    def _client(self) -> Client:
        return self._parent

    def _open(self) -> _native.Locker:
        self._session, self._last_request = self._parent._native_client.session(), None
        return self._session.locker()

    def _locker(self) -> _native.Locker:
        self._parent._locker()
        return super()._locker()

    def _ask(
        self,
        request: _native.Request,
        names: list[bytes],
        options: _native.AcquireOptions,
        wait: int,
    ) -> None:
        # While the last is under way, this one is refused.
        if not (self._last_request and self._last_request.is_under_way()):
            self._last_request = request
        super()._ask(request, names, options, wait)

    def _abandoned_request(self) -> _native.Request | None:
        last = self._last_request
        return last if last and last.is_under_way() and last.is_abandoned() else None
