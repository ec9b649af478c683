"""Quicker forms of what the driver converts most often: a column of values, and JSON."""

from collections.abc import Iterable
from dataclasses import dataclass
from struct import Struct
from typing import Any

import msgspec
from psycopg import BaseConnection, postgres
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.pq import Format
from psycopg.types.json import Jsonb

# The binary form of an array: its dimensions, whether it may hold nulls, its type, its length and its first index.
_ARRAY_HEAD = Struct("!iiIii")
_length = Struct("!i").pack
_NULL = _length(-1)
_JSONB_VERSION = b"\x01"
_encode, _decode = msgspec.json.encode, msgspec.json.decode


@dataclass(slots=True)
class ArrayOf:
    """A parameter for `%b::TYPE[]`. It costs a third less than a list, and half as much as JSON."""

    type: str
    values: Iterable[Any]  # each None or of that type


class _ArrayDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: ArrayOf) -> Buffer:
        assert self.connection
        adapters = self.connection.adapters
        oid = adapters.types[obj.type].oid
        dump: Any = adapters.get_dumper_by_oid(oid, Format.BINARY)(object, self.connection).dump
        items = [_NULL if value is None else _length(len(data := dump(value))) + data for value in obj.values]
        return _ARRAY_HEAD.pack(1, 1, oid, len(items), 1) + b"".join(items)


class _JsonbDumper(Dumper):
    format, oid = Format.BINARY, postgres.types["jsonb"].oid

    def dump(self, obj: Any) -> Buffer:
        return _JSONB_VERSION + _encode(obj.obj if type(obj) is Jsonb else obj)


class _JsonbLoader(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> Any:
        return _decode(data[1:])


def register_adapters(db: BaseConnection[Any], *_: object) -> None:
    db.adapters.register_dumper(ArrayOf, _ArrayDumper)
    db.adapters.register_dumper(None, _JsonbDumper)
    db.adapters.register_loader("jsonb", _JsonbLoader)
