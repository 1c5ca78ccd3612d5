"""A fence inside a transaction that outlasts the lock's block, as under ATOMIC_REQUESTS."""

import asyncio
import contextlib
import json
import time

import caslock
from marks import on_each_engine
from support import PATIENCE, is_free, output_of, program

SITE = """
    import json, time
    from urllib.parse import urlsplit
    import django, pymysql
    from django.conf import settings
    from django.db import connection
    from django.http import HttpResponse
    from django.test import Client as Browser
    from django.urls import path

    name, accounts, *ways = args
    url = urlsplit(sys.argv[1])
    engine = {"sqlite": "sqlite3", "mariadb": "mysql"}.get(url.scheme, url.scheme)
    pymysql.install_as_MySQLdb()
    database = {"ENGINE": f"django.db.backends.{engine}", "ATOMIC_REQUESTS": True}
    if engine == "sqlite3":
        database["NAME"] = url.path
    else:
        database |= {"NAME": url.path[1:], "HOST": url.hostname, "PORT": url.port}
        database |= {"USER": url.username, "PASSWORD": url.password}
    settings.configure(DATABASES={"default": database}, ROOT_URLCONF="__main__", ALLOWED_HOSTS="*")
    django.setup()

    def add(lock):
        with connection.cursor() as cursor:
            cursor.execute(f"UPDATE {accounts} SET balance = balance + 1")
            cursor.execute(lock.fence_sql())
            assert len(cursor.fetchall()) if cursor.description else cursor.rowcount

    def block():
        with client.acquire(name, lease=3600) as lock:
            add(lock)

    def lock_set():
        with client.acquire_all([name, name + "b"], lease=3600) as locks:
            add(locks[0])

    def own_client():
        with open_client().acquire(name, lease=3600) as lock:
            add(lock)
        del lock
        time.sleep(1.2)  # Longer than a client that closes would try.

    def job():
        client.job(name, wait=None, lease=3600)(lambda: add(caslock.current_lock()))()

    def kept_job():
        client.job(name + "kept", keep_for="1h")(lambda: add(caslock.current_lock()))()

    def daily_job():
        client.job(name, wait=None, once_per="1d")(lambda: add(caslock.current_lock()))()

    def view(request, way):
        globals()[way]()
        return HttpResponse()

    urlpatterns = [path("<way>", view)]
    seconds = {}
    for way in ways:
        start = time.monotonic()
        assert Browser().get(f"/{way}").status_code == 200
        seconds[way] = time.monotonic() - start
    print(json.dumps(seconds))
    sys.stdin.read()
"""


@on_each_engine
def test_no_request_waits_for_its_own_fence(database, client, name, accounts):
    ways = ["block", "lock_set", "own_client", "job", "kept_job", "block"]
    # On SQLite the transaction locks every row, so a job's mark has to wait for it.
    ways += [] if database.backend == "sqlite" else ["daily_job"]
    with program(SITE, database, name, accounts, *ways) as site:
        seconds = json.loads(site.stdout.readline() or site.stderr.read())
        with client.try_acquire_all([name, name + "b"], wait=PATIENCE):
            assert database.execute(f"SELECT balance FROM {accounts}") == [(len(ways),)]
        assert output_of(site) == ""
    # Each would take the client's timeout of 20 s.
    assert max(seconds.values()) < 5, seconds
    assert not is_free(client, name + "kept")


@on_each_engine
def test_no_block_waits_for_a_fence_and_each_release_lands(database, client, other, name):
    def fence(lock):
        cursor = connection.cursor()
        cursor.execute(lock.fence_sql())
        cursor.fetchall()

    def block():
        with client.acquire(name, lease=3600) as lock:
            fence(lock)

    def lock_set():
        with client.acquire_all([name, name + "b"], lease=3600) as locks:
            fence(locks[0])

    async def async_block():
        async with client.acquire_async(name, lease=3600) as lock:
            fence(lock)

    async def async_set():
        async with client.acquire_all_async([name, name + "b"], lease=3600) as locks:
            fence(locks[0])

    @client.job(name, lease=3600)
    async def async_job():
        fence(caslock.current_lock())

    with contextlib.closing(database.connect()) as connection:
        for way in (block, lock_set, async_block, async_set, async_job):
            start = time.monotonic()
            if coroutine := way():
                asyncio.run(coroutine)
            assert time.monotonic() - start < 5, way
            connection.commit()
            other.try_acquire_all([name, name + "b"], wait=PATIENCE).release()
