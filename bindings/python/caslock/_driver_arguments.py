"""A client for the database that a Python driver reaches with some arguments."""

import configparser
import os
import ssl
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlencode, urlsplit

from ._client import Client
from ._errors import InvalidError
from .testing import MemoryDatabase

Arguments = Mapping[str, Any]

_PASSWORDS = ("password", "passwd")
# The URL's parser ignores the other arguments that mean nothing to a lock, and refuses the rest.
_ONLY_FOR_THE_DRIVER = ("echo", "read_default_group")
_OF_AN_OPTION_FILE = ("host", "port", "socket", "user", "password", "database", "ssl", "tls")


def sqlite_client(file: str | os.PathLike[str]) -> Client:
    path = os.fspath(file)
    if path.startswith("file:"):
        uri = urlsplit(path)
        path = "" if parse_qs(uri.query).get("mode") == ["memory"] else unquote(uri.path)
    if path in ("", ":memory:"):
        return memory_client()
    path = os.path.abspath(path)
    if "?" in path or path != path.rstrip():  # In a URL it would mean another file.
        raise InvalidError(f"caslock cannot open {path!r}: use a path with no ? and no last blank")
    return Client(f"sqlite:{path}")


def memory_client() -> Client:
    database = MemoryDatabase()
    return Client(database.url)


def server_client(vendor: str, given: Arguments, read_again: Callable[[], Arguments]) -> Client:
    """`read_again` is called at each connect, since a password may rotate."""
    if vendor not in ("postgresql", "mysql", "mariadb"):
        raise InvalidError(f"caslock works on SQLite, PostgreSQL, MySQL and MariaDB, not {vendor}")
    arguments = dict(_with_option_file(given))
    if vendor == "postgresql" and arguments.get("ssl") is True:
        # To asyncpg this means a check of the server, and in a URL it means none.
        authorities = ssl.get_default_verify_paths().cafile
        arguments |= {"ssl": None, "sslmode": "verify-full", "sslrootcert": authorities}
    parameters = [pair for item in arguments.items() for pair in _parameters(*item)]
    url = f"{vendor}:///?{urlencode(parameters, quote_via=quote)}"
    if not any(arguments.get(key) for key in _PASSWORDS):
        return Client(url)
    return Client(url, password=lambda: _password(_with_option_file(read_again())))


def _password(arguments: Arguments) -> str:
    password = next((arguments[key] for key in _PASSWORDS if arguments.get(key)), "")
    password = password() if callable(password) else password
    return password.decode() if isinstance(password, bytes) else str(password)


def _parameters(key: str, value: object) -> Iterator[tuple[str, str]]:
    if value is None or value == "" or key in _PASSWORDS or key in _ONLY_FOR_THE_DRIVER:
        return
    if key == "ssl" and isinstance(value, Mapping):  # MySQL's drivers
        yield from [("require_ssl", "true")] if value else []
        for part, setting in value.items():
            if part == "verify_mode":
                part, setting = "verify_cert", str(setting).lower() not in ("none", "0", "false")
            yield from _parameters(f"ssl_{part}", setting)
    elif key == "server_settings" and isinstance(value, Mapping):  # asyncpg
        if path := value.get("search_path"):
            yield "options", "-csearch_path=" + path.replace(" ", "")
    elif key in ("host", "port") and isinstance(value, list | tuple):
        yield key, ",".join(map(str, value))
    elif isinstance(value, bool):
        yield key, str(value).lower()
    elif isinstance(value, str | int | float | os.PathLike):
        yield key, os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    elif key.startswith("ssl"):
        raise InvalidError(
            f"caslock cannot use the {type(value).__name__} in the database's {key!r}: make a "
            "caslock.Client whose URL has the TLS settings, and give it as client="
        )


def _with_option_file(given: Arguments) -> Arguments:
    """MySQL's drivers take what they are not given from a file such as my.cnf."""
    arguments = dict(given)
    if not (file := arguments.pop("read_default_file", None)):
        return arguments
    parser = configparser.RawConfigParser(allow_no_value=True, strict=False)
    try:
        parser.read(os.path.expanduser(file))
    except configparser.Error:
        # Its own message would quote a line, which may have the password.
        raise InvalidError(f"caslock cannot read the option file {file}: give client=") from None
    found = {}
    for group in ("client", arguments.get("read_default_group")):
        for key, value in parser.items(group) if group and parser.has_section(group) else ():
            if key.replace("_", "-").partition("-")[0] in _OF_AN_OPTION_FILE:
                quoted = value and len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
                found[key.replace("-", "_")] = value[1:-1] if quoted else value or value is None
    if arguments.get("host", found.get("host", "localhost")) != "localhost":
        found.pop("socket", None)
    return found | arguments
