"""Marks that several files use."""

import pytest

from support import among

on_each_engine = pytest.mark.parametrize(
    "database", among("sqlite", "postgresql", "mariadb", "mysql"), indirect=True
)
