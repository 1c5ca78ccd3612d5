"""caslock.sqlalchemy.begin, on the real SQLAlchemy."""

import asyncio
import contextlib
import contextvars
import gc
import logging
import sqlite3
import ssl
import time
import weakref

import anyio
import pytest
from sqlalchemy import URL, ForeignKey, create_engine, event, exc, make_url, select, text, update
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine
from sqlalchemy.orm import (
    DeclarativeBase,
    Mapped,
    Session,
    mapped_column,
    relationship,
    scoped_session,
    selectinload,
    sessionmaker,
    undefer,
    with_loader_criteria,
)

import caslock
from caslock.sqlalchemy import begin, get_client
from caslock.testing import MemoryDatabase
from marks import on_servers, on_sqlite
from sites import at_once, balance, connect_arguments, is_kept, recipe, revoke, sqlalchemy_url
from support import PATIENCE, among, is_free


class Base(DeclarativeBase):
    pass


class Account(Base):
    __tablename__ = "account"
    id: Mapped[int] = mapped_column(primary_key=True)
    balance: Mapped[int]


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    total: Mapped[int] = mapped_column(default=0)
    remark: Mapped[int] = mapped_column(default=0, deferred=True)
    lines: Mapped[list["Line"]] = relationship(back_populates="order")


class Line(Base):
    __tablename__ = "line"
    order_id: Mapped[int] = mapped_column(ForeignKey("orders.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    order: Mapped[Order] = relationship(back_populates="lines")


class RefusedError(Exception):
    pass


@pytest.fixture(scope="module")
def engine(site):
    engine = create_engine(sqlalchemy_url(site), connect_args=connect_arguments(site))
    yield engine
    engine.dispose()


@pytest.fixture
def run(site):
    """Runs an async function that takes an engine."""

    async def main(test):
        engine = create_async_engine(
            sqlalchemy_url(site, True), connect_args=connect_arguments(site)
        )
        try:
            await test(engine)
        finally:
            await engine.dispose()

    return lambda test: asyncio.run(main(test))


@pytest.fixture
def orders(engine):
    """Thirty, each with one line."""
    tables = [Order.__table__, Line.__table__]
    Base.metadata.create_all(engine, tables)
    with Session(engine) as session, session.begin():
        session.add_all(Order(id=id, lines=[Line(position=1)]) for id in range(1, 31))
    yield
    Base.metadata.drop_all(engine, tables)


def read_committed(site, engine):
    if site.backend == "sqlite":
        return engine
    return engine.execution_options(isolation_level="READ COMMITTED")


def add(given):
    before = given.scalar(select(Account.balance))
    time.sleep(0.002)  # Without a lock, another thread would read the same balance.
    given.execute(update(Account).values(balance=before + 1))


def add_under(bind, name, then=lambda given: None, **options):
    with begin(bind, name, **{"wait": PATIENCE, **options}) as given:
        add(given)
        then(given)


def refuse(_):
    raise RefusedError


def test_concurrent_threads_lose_no_update(site, engine, rival, name):
    def work(_):
        with engine.connect() as connection, Session(engine) as session:
            scoped = scoped_session(sessionmaker(engine))
            for bind in (engine, connection, session, sessionmaker(engine), scoped):
                add_under(bind, name)
            for outer in (connection, session):
                for end in (outer.commit, outer.rollback):
                    outer.begin()
                    add_under(outer, name)
                    time.sleep(0.002)
                    end()

    at_once(work)
    assert (is_free(rival, name), balance(site)) == (True, 4 * 7)


def test_concurrent_tasks_lose_no_update(site, run, rival, name):
    async def add_async(bind):
        async with begin(bind, name, wait=PATIENCE) as given:
            before = await given.scalar(select(Account.balance))
            await asyncio.sleep(0.002)
            await given.execute(update(Account).values(balance=before + 1))

    async def work(engine):
        async with engine.connect() as connection, AsyncSession(engine) as session:
            for bind in (engine, connection, session, async_sessionmaker(engine)):
                await add_async(bind)
            for outer in (connection, session):
                for end in (outer.commit, outer.rollback):
                    await outer.begin()
                    await add_async(outer)
                    await asyncio.sleep(0.002)
                    await end()

    run(lambda engine: asyncio.gather(*(work(engine) for _ in range(3))))
    assert (is_free(rival, name), balance(site)) == (True, 3 * 6)


def test_the_recipe(site, engine, run, rival):
    names = {"Account": Account}
    exec(recipe("SQLAlchemy"), names)
    names["deposit"](engine, 1, 5)
    run(lambda engine: names["deposit_async"](AsyncSession(engine), 1, 7))
    assert balance(site) == 12


@pytest.mark.parametrize("end", ["commit", "rollback", "close"])
@pytest.mark.parametrize("kind", ["connection", "session"])
def test_an_outer_transaction_keeps_the_lock_to_its_end(site, engine, rival, name, kind, end):
    with engine.connect() if kind == "connection" else Session(engine) as outer:
        outer.begin()
        add_under(outer, name, lambda given: add_under(given, name, wait=0))
        with pytest.raises(RefusedError):
            add_under(outer, name, refuse, wait=0)
        assert is_kept(site, rival, name)
        getattr(outer, end)()
        assert (is_free(rival, name), balance(site)) == (True, 2 if end == "commit" else 0)


def test_a_failure_or_a_busy_lock_commits_nothing(site, engine, rival, name):
    with pytest.raises(RefusedError):
        add_under(engine, name, refuse)
    with rival.try_acquire(name), pytest.raises(caslock.BusyError, match=r"after 0\.05 s"):
        add_under(engine, name, wait=0.05)
    assert (balance(site), engine.pool.checkedout()) == (0, 0)


@on_servers
@pytest.mark.parametrize("commits_itself", [False, True])
@pytest.mark.parametrize("kind", ["connection", "session"])
def test_a_lost_lock_commits_nothing(site, engine, rival, name, kind, commits_itself):
    def lose(given):
        revoke(site, name)
        if commits_itself:
            given.commit()

    with engine.connect() if kind == "connection" else Session(engine) as bind:
        with pytest.raises(caslock.LostError, match=name):
            add_under(bind, name, lose)
        bind.rollback()
        add_under(bind, name + "b", lambda given: given.commit())
    assert balance(site) == 1


@pytest.mark.parametrize("site", among("mariadb", "mysql"), indirect=True)
def test_nor_does_a_commit_in_two_phases(site, engine, rival, name):
    def lose(session):
        revoke(site, name)
        session.commit()

    with Session(engine, twophase=True) as session:
        with pytest.raises(caslock.LostError, match=name):
            add_under(session, name, lose)
        add_under(session, name + "b", Session.commit)
        add_under(session, name + "b")
    assert (is_free(rival, name + "b"), balance(site)) == (True, 2)


@on_servers
@pytest.mark.parametrize("mode", ["conditional_savepoint", "create_savepoint"])
@pytest.mark.parametrize("then", [lambda _: None, refuse], ids=["ends", "fails"])
def test_nor_does_a_session_that_commits_into_an_outer_transaction(
    site, engine, rival, name, mode, then
):
    def lose(session):
        revoke(site, name)
        session.commit()
        then(session)

    with engine.connect() as connection:
        connection.begin()
        with pytest.raises((caslock.LostError, RefusedError)):
            add_under(Session(connection, join_transaction_mode=mode), name, lose)
        with pytest.raises(caslock.LostError):
            connection.commit()
    assert balance(site) == 0


@on_servers
def test_a_task_that_loses_its_lock_commits_nothing(site, run, rival, name):
    async def lose(engine):
        async with begin(async_sessionmaker(engine), name) as session:
            (await session.get(Account, 1)).balance += 1
            revoke(site, name)

    with pytest.raises(caslock.LostError):
        run(lose)
    assert balance(site) == 0


@pytest.mark.parametrize("outer", [False, True])
def test_a_cancelled_task_commits_nothing_and_releases(site, run, rival, name, outer):
    async def cancel(engine):
        with anyio.CancelScope() as scope:
            async with AsyncSession(engine) as session:
                if outer:
                    await session.begin()
                async with begin(session, [name, name + "b"], lease=3600):
                    await session.execute(update(Account).values(balance=1))
                    scope.cancel()
                    await anyio.sleep(PATIENCE)
        (await rival.try_acquire_all_async([name, name + "b"], wait=PATIENCE)).release()

    run(cancel)
    assert balance(site) == 0


@on_servers
def test_an_old_snapshot_raises(site, engine, rival, name):
    rival.acquire(name).release()
    with Session(engine.execution_options(isolation_level="REPEATABLE READ")) as session:
        session.get(Account, 1)
        with pytest.raises(caslock.UnavailableError, match="READ COMMITTED"), begin(session, name):
            pass
        site.execute("UPDATE account SET balance = 10")
        # Some servers refuse the write before the fence can.
        with pytest.raises((caslock.UnavailableError, exc.OperationalError)):
            add_under(session, name)
        session.commit()
        add_under(session, name)
    assert balance(site) == 11


def test_objects_from_before_the_grant_are_read_again(site, engine, run, rival, name):
    with Session(engine, expire_on_commit=False) as session:
        account = session.get(Account, 1)
        session.commit()
        site.execute("UPDATE account SET balance = 10")
        with begin(session, name):
            account.balance += 1

    async def in_a_task(engine):
        async with AsyncSession(engine, expire_on_commit=False) as session:
            account = await session.get(Account, 1)
            await session.commit()
            site.execute("UPDATE account SET balance = balance + 10")
            async with begin(session, name):
                account.balance += 1

    run(in_a_task)
    assert balance(site) == 22


@pytest.mark.parametrize("change", ["column", "delete", "collection"])
def test_a_change_from_before_the_grant_is_refused(site, engine, rival, name, orders, change):
    with Session(engine) as session:
        order = session.get(Order, 1, options=[selectinload(Order.lines)])
        if change == "column":
            order.total += 1
        elif change == "delete":
            session.delete(order.lines[0])
        else:
            order.lines.clear()
        with pytest.raises(caslock.InvalidError, match=r"unflushed.*inside the block"):
            add_under(session, name)
        assert session.dirty or session.deleted
    assert (is_free(rival, name), balance(site)) == (True, 0)


def test_new_objects_and_changes_under_the_lock_are_not(site, engine, rival, name, orders):
    with Session(read_committed(site, engine)) as session:
        order = session.get(Order, 1, options=[selectinload(Order.lines)])
        order.total = order.total
        order.lines.append(Line(position=2))
        session.add(Order(id=99))
        with begin(session, name):
            order.total += 1
            with begin(session, name):
                order.total += 1
        assert (order.total, len(order.lines), session.get(Order, 99).total) == (2, 2, 0)


def test_a_task_reloads_a_class_at_a_time(site, run, name, orders):
    async def reload(engine):
        statements = []
        async with AsyncSession(engine, expire_on_commit=False) as session:
            query = select(Order).order_by(Order.id).options(selectinload(Order.lines))
            *kept, gone = await session.scalars(query.options(undefer(Order.remark)))
            await session.commit()
            site.execute(
                "DELETE FROM line WHERE order_id = 30",
                "DELETE FROM orders WHERE id = 30",
                "UPDATE orders SET total = 5, remark = 6",
                "INSERT INTO line SELECT id, 2 FROM orders",
            )
            event.listen(engine.sync_engine, "before_execute", lambda *_: statements.append(1))
            async with begin(session, name):
                # Orders, their lines and lines; then one for each of the two deleted rows.
                assert len(statements) <= 5
                assert {(each.total, each.remark, len(each.lines)) for each in kept} == {(5, 6, 2)}
                assert "total" not in vars(gone)

    run(reload)


def test_a_reload_keeps_the_filter_of_a_collection(site, run, name, orders):
    async def reload(engine):
        async with AsyncSession(engine, expire_on_commit=False) as session:
            later = selectinload(Order.lines), with_loader_criteria(Line, Line.position > 1)
            order = await session.get(Order, 1, options=later)
            await session.commit()
            site.execute("INSERT INTO line VALUES (1, 2)")
            async with begin(session, name):
                assert [line.position for line in order.lines] == [2]

    run(reload)


def test_the_recipe_for_fastapi_commits_after_an_earlier_query(site, run, rival, name):
    async def request(engine):
        names = {"Session": async_sessionmaker(read_committed(site, engine))}
        exec(recipe("FastAPI"), names)
        async with contextlib.asynccontextmanager(names["get_session"])() as session:
            account = await session.get(Account, 1)
            async with begin(session, name):
                account.balance += 1

    run(request)
    assert (is_free(rival, name), balance(site)) == (True, 1)


@pytest.mark.parametrize("outer", [False, True])
def test_a_loss_cancels_the_block(site, run, rival, name, local, memory, outer):
    async def lose(session):
        async with begin(session, name, client=local, cancel_on_loss=True):
            await session.execute(update(Account).values(balance=1))
            assert caslock.current_lock().held
            memory.force_loss(name)
            await asyncio.sleep(PATIENCE)
            raise RefusedError

    async def main(engine):
        async with AsyncSession(engine) as session:
            if outer:
                await session.begin()
            with pytest.raises(caslock.LostError, match=name):
                await lose(session)
            assert asyncio.current_task().cancelling() == 0
            await session.commit()

    run(main)
    assert balance(site) == 0


def test_the_current_lock_is_that_of_the_innermost_block(local):
    engine = create_engine("sqlite://")
    with begin(engine, ["b", "a"], client=local) as connection:
        with begin(connection, "c", client=local):
            assert caslock.current_lock().name == "c"
        assert caslock.current_lock().name == "b"
    with pytest.raises(caslock.InvalidError, match="atomic or begin"):
        caslock.current_lock()
    # As FastAPI runs a plain dependency.
    block = begin(engine, "a", client=local)
    contextvars.copy_context().run(block.__enter__)
    contextvars.copy_context().run(block.__exit__, None, None, None)
    assert is_free(local, "a")


def test_sessions_in_a_transaction_of_a_test_do_not_stall(site, engine, rival, name):
    with engine.connect() as connection, connection.begin() as test:
        if site.backend == "sqlite":
            add(connection)
        for _ in range(2):
            add_under(Session(connection, join_transaction_mode="create_savepoint"), name, wait=0)
        test.rollback()
    assert (is_free(rival, name), balance(site)) == (True, 0)


@on_servers
def test_a_dropped_session_releases(site, engine, rival, name):
    session = Session(engine)
    session.begin()
    add_under(session, name, lease=3600)
    del session
    gc.collect()
    rival.try_acquire(name, wait=PATIENCE).release()
    assert balance(site) == 0


def test_a_plain_lock_fences_a_connection(site, engine, rival, name):
    with rival.acquire(name) as lock, engine.connect() as connection:
        with pytest.raises(caslock.InvalidError, match="open transaction"):
            lock.fence(connection)
        connection.rollback()
        add(connection)
        lock.fence(connection)
        connection.commit()
    assert balance(site) == 1


@on_servers
def test_autocommit_is_refused_before_the_block(site, engine, rival, name):
    with pytest.raises(caslock.InvalidError, match="AUTOCOMMIT"):
        add_under(engine.execution_options(isolation_level="AUTOCOMMIT"), name)
    assert (is_free(rival, name), balance(site)) == (True, 0)


@on_sqlite
def test_so_is_a_connection_that_skips_its_rollbacks(site, rival, name):
    engine = create_engine(
        sqlalchemy_url(site), isolation_level="AUTOCOMMIT", skip_autocommit_rollback=True
    )
    with pytest.raises(caslock.InvalidError, match="AUTOCOMMIT"):
        add_under(engine, name, refuse)
    engine.dispose()
    assert (is_free(rival, name), balance(site)) == (True, 0)


def test_one_call_is_one_block(site, engine, rival, name):
    block = begin(engine, name, wait=0)
    with block as connection:
        add(connection)
        with pytest.raises(caslock.InvalidError, match="each block"), block:
            pass
    assert (is_free(rival, name), balance(site)) == (True, 1)


@on_servers
def test_the_password_is_not_logged(site, name, caplog):
    engine = create_engine(sqlalchemy_url(site))
    with caplog.at_level(logging.DEBUG, "sqlalchemy.pool"):
        get_client(engine).acquire(name).release()
    engine.dispose()
    assert "Error on connect" in caplog.text
    assert "password" not in caplog.text


@on_servers
@pytest.mark.parametrize("way", ["connect_args", "do_connect"])
def test_the_login_may_be_outside_the_url(site, rival, name, way):
    url = make_url(sqlalchemy_url(site))
    login = {"user": url.username, "password": url.password}
    bare = url._replace(username=None, password=None)
    engine = create_engine(bare, connect_args=login if way == "connect_args" else {})
    if way == "do_connect":
        event.listen(engine, "do_connect", lambda *given: given[3].update(login))
    with begin(engine.execution_options(logging_token="copy"), name):
        assert not is_free(rival, name)
    client = weakref.ref(get_client(engine))
    assert url.password not in repr(client())
    engine.dispose()
    assert client() is None


@pytest.mark.parametrize("site", among("mariadb", "mysql"), indirect=True)
def test_tls_settings_are_applied_or_refused(site, name, tmp_path):
    def engine_with(tls):
        return create_engine(sqlalchemy_url(site), connect_args={"ssl": tls})

    with pytest.raises(caslock.InvalidError, match=r"SSLContext.*client="):
        get_client(engine_with(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)))
    (tmp_path / "ca.pem").touch()
    engine = engine_with({"ca": str(tmp_path / "ca.pem")})
    with pytest.raises(caslock.RefusedError, match=r"TLS|SSL"):
        get_client(engine).try_acquire(name)


def test_asyncpgs_ssl_checks_the_server(monkeypatch):
    urls = []
    monkeypatch.setattr("caslock._driver_arguments.Client", urls.append)
    engine = create_async_engine("postgresql+asyncpg://u@127.0.0.1:1/d", connect_args={"ssl": True})
    get_client(engine)
    assert "sslmode=verify-full" in urls[0]
    caslock.Client(urls[0]).close()


@pytest.mark.parametrize("file", ["a?timeout=1", "a "])
def test_a_path_that_no_url_can_name_is_refused(tmp_path, file):
    engine = create_engine(URL.create("sqlite", database=str(tmp_path / file)))
    with pytest.raises(caslock.InvalidError, match="cannot open"):
        get_client(engine)


@pytest.mark.parametrize("kind", ["connection", "session"])
def test_a_commit_that_fails_releases(tmp_path, kind):
    engine = create_engine(f"sqlite:///{tmp_path}/site.db")
    event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA foreign_keys = ON"))
    with begin(engine, "a") as connection:
        columns = "id PRIMARY KEY, parent REFERENCES t DEFERRABLE INITIALLY DEFERRED"
        connection.execute(text(f"CREATE TABLE t ({columns})"))
    with engine.connect() if kind == "connection" else Session(engine) as bind:
        with pytest.raises(exc.IntegrityError), begin(bind, "a", lease=3600):
            bind.execute(text("INSERT INTO t VALUES (1, 2)"))
        with begin(bind, "a", wait=0):
            assert bind.scalar(text("SELECT count(*) FROM t")) == 0
    engine.dispose()


def test_sqlite_in_memory_has_its_locks_in_memory():
    engine = create_engine("sqlite://")
    Base.metadata.create_all(engine)
    with begin(engine, "a") as connection:
        connection.execute(text("INSERT INTO account VALUES (1, 0)"))
    memory = MemoryDatabase(get_client(engine).database)
    with pytest.raises(caslock.LostError):
        add_under(engine, "a", lambda _: memory.force_loss("a"))
    with begin(engine, "a") as connection:
        assert connection.scalar(select(Account.balance)) == 0


def test_misuse_is_refused(local):
    engine = create_engine("sqlite://", creator=lambda: sqlite3.connect(":memory:"))
    with pytest.raises(caslock.InvalidError, match="client="), begin(engine, "a"):
        pass
    with begin(engine, "a", client=local):
        assert not is_free(local, "a")
    with (
        pytest.raises(TypeError, match="AsyncEngine: write `async with"),
        contextlib.ExitStack() as stack,
    ):
        stack.enter_context(begin(create_async_engine("sqlite+aiosqlite://"), "a"))
    with pytest.raises(TypeError, match="got Engine: write `with"):
        asyncio.run(begin(engine, "a").__aenter__())
    with pytest.raises(TypeError, match="not a decorator"):
        begin(engine, "a")(add)
    with pytest.raises(TypeError, match="async with begin"):
        asyncio.run(asyncio.wait_for(begin(engine, "a"), PATIENCE))
    with pytest.raises(TypeError, match="only for `async with`"):
        add_under(engine, "a", client=local, cancel_on_loss=True)
    with pytest.raises(caslock.InvalidError, match="same database"):
        add_under(engine, "a", client=caslock.Client("postgresql://u@127.0.0.1:1/d"))
