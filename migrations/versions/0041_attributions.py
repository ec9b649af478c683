"""Keeps what followed each message, and lists the members whose history the workers must go through."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0041"
down_revision = "0040"

# Each function keeps this search path, since that of staff who are limited to locations hides the backlog.
_FUNCTION = """CREATE FUNCTION {}() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
    INSERT INTO attribution_backlog (studio_id, member_ids) {}; RETURN NULL; END $$"""
_CHANGED = "SELECT studio_id, array_agg(DISTINCT member_id) FROM changed c {} GROUP BY 1"
_MEMBERS_BY_FUNCTION = {
    "note_changed_records": _CHANGED.format(""),
    # Records also go when their member or their studio does.
    "note_deleted_records": _CHANGED.format(
        "WHERE EXISTS (SELECT FROM members m WHERE (m.studio_id, m.id) = (c.studio_id, c.member_id) OFFSET 0)"
    ),
    "note_changed_message": "VALUES (NEW.studio_id, ARRAY[NEW.member_id])",
    "note_changed_home": """SELECT NEW.studio_id, ARRAY[NEW.id]
                            WHERE EXISTS (SELECT FROM attributions WHERE member_id = NEW.id)""",
}
_WENT = (
    "({0}.status IN ('sending', 'sent', 'unknown') AND {0}.bounced_at IS NULL AND {0}.undelivered_at IS NULL)"
)


def upgrade() -> None:
    _create_tables()
    _create_triggers()
    op.execute(
        """INSERT INTO attribution_backlog (studio_id, member_ids)
           SELECT studio_id, array_agg(id) FROM (
               SELECT studio_id, id, row_number() OVER (ORDER BY studio_id, id) / 250 AS part FROM members m
               WHERE EXISTS (SELECT FROM messages WHERE member_id = m.id AND sent_at IS NOT NULL)) messaged
           GROUP BY studio_id, part"""
    )
    # A holdout now also compares goals.
    op.execute("UPDATE participants SET measure_at = until WHERE starts_with(trial, 'holdout:')")


def _create_tables() -> None:
    op.create_table(
        "attributions",
        *_required(studio_id=sa.Uuid(), member_id=sa.Uuid(), kind=sa.Text(), external_id=sa.Text()),
        *_required(workflow_id=sa.Uuid(), sent_at=sa.DateTime(timezone=True), at=sa.DateTime(timezone=True)),
        *_required(day=sa.Date(), location=sa.Text()),
        sa.Column("amount", sa.Numeric()),
        sa.PrimaryKeyConstraint("member_id", "kind", "external_id", "studio_id", name="attributions_pkey"),
        _refers_to("attributions", "members", "member_id"),
        _refers_to("attributions", "workflows", "workflow_id"),
    )
    for columns, included in (
        (["workflow_id", "kind", "day"], ["location", "member_id", "studio_id"]),
        (["kind", "studio_id", "day"], ["location", "member_id"]),
        (["kind", "studio_id", "member_id"], ["day", "location", "workflow_id"]),
    ):
        name = f"attributions_{'_'.join(columns)}_idx"
        op.create_index(name, "attributions", columns, postgresql_include=included)
    op.create_table(
        "attribution_totals",
        *_required(studio_id=sa.Uuid(), unit=sa.Text(), day=sa.Date(), workflow_id=sa.Uuid()),
        *_required(location=sa.Text(), kind=sa.Text(), count=sa.Integer(), priced=sa.Integer()),
        *_required(amount=sa.Numeric()),
        sa.PrimaryKeyConstraint(
            "studio_id", "unit", "day", "workflow_id", "location", "kind", name="attribution_totals_pkey"
        ),
        _refers_to("attribution_totals", "workflows", "workflow_id"),
    )
    op.create_index(
        "attribution_totals_workflow_id_unit_day_idx", "attribution_totals", ["workflow_id", "unit", "day"]
    )
    op.create_table(
        "attribution_backlog",
        *_required(studio_id=sa.Uuid()),
        sa.Column("number", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("member_ids", ARRAY(sa.Uuid()), nullable=False),
        sa.PrimaryKeyConstraint("studio_id", "number", name="attribution_backlog_pkey"),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name="attribution_backlog_studios_fkey", ondelete="CASCADE"
        ),
    )


def _create_triggers() -> None:
    for name, members in _MEMBERS_BY_FUNCTION.items():
        op.execute(_FUNCTION.format(name, members))
    for table in ("bookings", "orders", "payments"):
        for change, rows, function in (
            ("insert", "NEW", "note_changed_records"),
            ("update", "NEW", "note_changed_records"),
            ("delete", "OLD", "note_deleted_records"),
        ):
            op.execute(
                f"""CREATE TRIGGER attribution_after_{change} AFTER {change} ON {table}
                    REFERENCING {rows} TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION {function}()"""
            )
    # Nothing can have followed a message that is only now leaving the queue.
    op.execute(
        f"""CREATE TRIGGER attribution_after_update AFTER UPDATE ON messages FOR EACH ROW
            WHEN (OLD.status <> 'queued' AND {_WENT.format("OLD")} <> {_WENT.format("NEW")})
            EXECUTE FUNCTION note_changed_message()"""
    )
    op.execute(
        """CREATE TRIGGER attribution_after_update AFTER UPDATE OF home_location ON members FOR EACH ROW
           WHEN (OLD.home_location IS DISTINCT FROM NEW.home_location) EXECUTE FUNCTION note_changed_home()"""
    )


def _required(**types: sa.types.TypeEngine[Any]) -> list[sa.Column[Any]]:
    return [sa.Column(name, type, nullable=False) for name, type in types.items()]


def _refers_to(table: str, parent: str, column: str) -> sa.ForeignKeyConstraint:
    targets = [f"{parent}.studio_id", f"{parent}.id"]
    return sa.ForeignKeyConstraint(
        ["studio_id", column], targets, name=f"{table}_{parent}_fkey", ondelete="CASCADE"
    )
