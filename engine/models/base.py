"""What every table shares: key and column types, and the studio it belongs to."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID

import msgspec
from sqlalchemy import DateTime, ForeignKeyConstraint, MetaData, Numeric, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from uuid_utils import uuid7

from engine.core import utcnow

Json = dict[str, Any]


def new_id() -> UUID:
    # Of the ways to make the standard library's UUID, this is the quickest by a third.
    return msgspec.convert(uuid7().bytes, UUID)


Id = Annotated[UUID, mapped_column(primary_key=True, default=new_id)]
JsonObject = Annotated[Json, mapped_column(JSONB, default=dict)]
TextList = Annotated[list[str], mapped_column(ARRAY(Text), default=list)]
CreatedAt = Annotated[datetime, mapped_column(default=utcnow)]


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "fk": "%(table_name)s_%(referred_table_name)s_fkey",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        }
    )
    type_annotation_map = {
        str: Text,
        datetime: DateTime(timezone=True),
        Decimal: Numeric,
        Json: JSONB(none_as_null=True),
    }


class StudioOwned(Base):
    """A row of one studio. Its key starts with the studio, and so does every reference to it.

    Other indexes put their selective column first: on a table without statistics the planner
    would otherwise check foreign keys by scanning a whole studio through the wrong index.
    """

    __abstract__ = True

    studio_id: Mapped[UUID] = mapped_column(primary_key=True, sort_order=-1)


def in_studio() -> ForeignKeyConstraint:
    """A foreign key to the studio, for a table that has no parent row to reach it through."""
    return ForeignKeyConstraint(["studio_id"], ["studios.id"], ondelete="CASCADE")


def refers_to(table: str, column: str) -> ForeignKeyConstraint:
    """A foreign key that includes the studio, so it cannot point at another studio's row."""
    return ForeignKeyConstraint(
        ["studio_id", column], [f"{table}.studio_id", f"{table}.id"], ondelete="CASCADE"
    )
