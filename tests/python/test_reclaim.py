"""The option `reclaim`, and the programs that a holder starts."""

import pytest

from marks import on_each_engine
from support import PATIENCE, among, eventually, is_free, program


@on_each_engine
def test_the_lock_of_a_killed_holder_is_reclaimed(database, client, name, caplog):
    code = """
        with client.acquire(args[0], lease=3600, reclaim=True):
            print("holding")
            sys.stdin.read()
    """
    with program(code, database, name) as child:
        assert child.stdout.readline() == "holding\n"
        assert client.try_acquire(name, reclaim=True) is None
    assert not is_free(client, name)
    with client.try_acquire(name, wait=PATIENCE, reclaim=True):
        eventually(lambda: "reclaimed" in "".join(caplog.messages))


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(work)",
        "subprocess.run(work, start_new_session=True)",
        "os.system(shlex.join(work))",
        "subprocess.run(work, env={}, pass_fds=caslock.current_lock().pass_fds)",
    ],
)
@pytest.mark.parametrize("database", among("sqlite"), indirect=True)
def test_no_lock_is_reclaimed_while_a_child_of_its_holder_works(database, client, name, start):
    code = f"""
        import os, shlex, subprocess
        work = ["/bin/sh", "-c", "echo working; read line"]
        client.job(args[0], lease=3600, reclaim=True)(lambda: {start})()
    """
    with program(code, database, name) as holder:
        assert holder.stdout.readline() == "working\n"
        holder.kill()
        holder.wait()
        assert client.try_acquire(name, wait=0.3, reclaim=True) is None
        holder.stdin.close()
        with client.try_acquire(name, wait=PATIENCE, reclaim=True) as lock:
            assert lock.held
