"""Marks that several files use."""

import pytest

from support import among

on_servers = pytest.mark.parametrize(
    "site", among("postgresql", "pgbouncer", "mariadb", "mysql"), indirect=True
)
on_sqlite = pytest.mark.parametrize("site", among("sqlite"), indirect=True)
on_each_engine = pytest.mark.parametrize(
    "database", among("sqlite", "postgresql", "mariadb", "mysql"), indirect=True
)
