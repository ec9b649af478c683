"""The first schema."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "installation",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("secret_digest", sa.Text(), nullable=False),
        sa.Column("held_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("doubtful_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("backed_up_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("backup_tried_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("backup_error", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.CheckConstraint("id = 1", name="installation_has_one_row"),
        sa.PrimaryKeyConstraint("id", name=op.f("installation_pkey")),
    )
    op.create_table(
        "intake_periods",
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("started_at", name=op.f("intake_periods_pkey")),
    )
    op.create_table(
        "studios",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("slug", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("country", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("phone", sa.Text(), nullable=True),
        sa.Column("website", sa.Text(), nullable=True),
        sa.Column("brand_color", sa.Text(), nullable=False),
        sa.Column("logo_url", sa.Text(), nullable=True),
        sa.Column("reply_to", sa.Text(), nullable=True),
        sa.Column("texts_from", sa.Time(), nullable=False),
        sa.Column("texts_from_on_sunday", sa.Time(), nullable=False),
        sa.Column("texts_until", sa.Time(), nullable=False),
        sa.Column("daily_message_cap", sa.Integer(), nullable=False),
        sa.Column("preview_only", sa.Boolean(), nullable=False),
        sa.Column("revision", sa.Uuid(), nullable=False),
        sa.Column("segments_swept_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("studios_pkey")),
        sa.UniqueConstraint("slug", name=op.f("studios_slug_key")),
    )
    op.create_table(
        "throttles",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("resets_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("throttles_pkey")),
    )
    op.create_index(op.f("throttles_resets_at_idx"), "throttles", ["resets_at"], unique=False)
    op.create_table(
        "users",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("is_operator", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("users_pkey")),
        sa.UniqueConstraint("email", name=op.f("users_email_key")),
    )
    op.create_table(
        "api_keys",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("ending", sa.Text(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_used_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("api_keys_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("api_keys_pkey")),
    )
    op.create_index(op.f("api_keys_digest_idx"), "api_keys", ["digest"], unique=True)
    op.create_table(
        "audit_entries",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("actor_email", sa.Text(), nullable=True),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("audit_entries_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("audit_entries_pkey")),
    )
    op.create_table(
        "custom_fields",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("custom_fields_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "key", name=op.f("custom_fields_pkey")),
    )
    op.create_table(
        "endpoints",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("url", sa.Text(), nullable=True),
        sa.Column("encrypted_secret", sa.Text(), nullable=True),
        sa.Column("disabled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("endpoints_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "key", name=op.f("endpoints_pkey")),
    )
    op.create_table(
        "erased_opt_outs",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("erased_opt_outs_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "digest", "reason", name=op.f("erased_opt_outs_pkey")),
    )
    op.create_table(
        "feed_alerts",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("silent_since", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("feed_alerts_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "silent_since", name=op.f("feed_alerts_pkey")),
    )
    op.create_table(
        "geocodes",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("geocodes_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "digest", name=op.f("geocodes_pkey")),
    )
    op.create_table(
        "imports",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("file_name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("as_of", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("options", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("columns", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("remembered", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("review", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("counts", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("row_count", sa.Integer(), nullable=False),
        sa.Column("run", sa.Uuid(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("touched_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("imports_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("imports_pkey")),
    )
    op.create_index(
        op.f("imports_created_at_idx"),
        "imports",
        ["created_at"],
        unique=False,
        postgresql_where=sa.text("finished_at IS NULL"),
    )
    op.create_table(
        "invitations",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("email", sa.Text(), nullable=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("inviter_id", sa.Uuid(), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["inviter_id"], ["users.id"], name=op.f("invitations_users_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("invitations_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("invitations_pkey")),
    )
    op.create_index(op.f("invitations_digest_idx"), "invitations", ["digest"], unique=True)
    op.create_table(
        "locations",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("phone", sa.Text(), nullable=True),
        sa.Column("link", sa.Text(), nullable=True),
        sa.Column("timezone", sa.Text(), nullable=True),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("locations_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "key", name=op.f("locations_pkey")),
    )
    op.create_table(
        "members",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=True),
        sa.Column("email", sa.Text(), nullable=True),
        sa.Column("phone", sa.Text(), nullable=True),
        sa.Column("first_name", sa.Text(), nullable=True),
        sa.Column("last_name", sa.Text(), nullable=True),
        sa.Column("timezone", sa.Text(), nullable=True),
        sa.Column("birthday", sa.Date(), nullable=True),
        sa.Column("joined_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("home_location", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("latitude", sa.Double(), nullable=True),
        sa.Column("longitude", sa.Double(), nullable=True),
        sa.Column("geocoded_latitude", sa.Double(), nullable=True),
        sa.Column("geocoded_longitude", sa.Double(), nullable=True),
        sa.Column("needs_geocoding", sa.Boolean(), nullable=False),
        sa.Column("sms_consent", sa.Boolean(), nullable=False),
        sa.Column("sms_stopped_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("unsubscribed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("bounced_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("fields", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("tags", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("last_active_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_opened_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("known", sa.Boolean(), nullable=False),
        sa.Column("announced", sa.Boolean(), nullable=False),
        sa.Column("imported_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("stamps", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("segments", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("wake_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("dates_fired", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("members_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("members_pkey")),
        postgresql_with={"fillfactor": 50},
    )
    op.create_index("members_email_idx", "members", [sa.literal_column("lower(email)")], unique=False)
    op.create_index(
        op.f("members_external_id_studio_id_idx"), "members", ["external_id", "studio_id"], unique=True
    )
    op.create_index(
        "members_not_subscribed_idx",
        "members",
        ["studio_id", "id"],
        unique=False,
        postgresql_where=sa.text("unsubscribed_at IS NOT NULL OR bounced_at IS NOT NULL"),
    )
    op.create_index(
        op.f("members_phone_idx"),
        "members",
        ["phone"],
        unique=False,
        postgresql_where=sa.text("phone IS NOT NULL"),
    )
    op.create_index(
        "members_search_idx",
        "members",
        [
            sa.literal_column(
                "to_tsvector('simple',\n    's' || replace(studio_id::text, '-', '') || ' ' || regexp_replace(regexp_replace(normalize(\n        coalesce(first_name, '') || ' ' || coalesce(last_name, '') || ' ' || coalesce(email, '') || ' '\n        || coalesce(external_id, '') || ' ' || coalesce(phone || ' ' || right(phone, 10) || ' ' || right(phone, 9)\n        || ' ' || right(phone, 8) || ' ' || right(phone, 7) || ' ' || right(phone, 4), ''), NFKD),\n    '[\\u0300-\\u036f''\\u2019]', '', 'g'), '[\\W_]', ' ', 'g'))"
            )
        ],
        unique=False,
        postgresql_using="gin",
    )
    op.create_index(
        op.f("members_studio_id_id_idx"),
        "members",
        ["studio_id", "id"],
        unique=False,
        postgresql_where=sa.text("needs_geocoding"),
    )
    op.create_index(
        op.f("members_studio_id_timezone_idx"),
        "members",
        ["studio_id", "timezone"],
        unique=False,
        postgresql_where=sa.text("timezone IS NOT NULL"),
    )
    op.create_index(
        op.f("members_studio_id_wake_at_idx"),
        "members",
        ["studio_id", "wake_at"],
        unique=False,
        postgresql_where=sa.text("wake_at IS NOT NULL"),
    )
    op.create_table(
        "pages",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("content", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("pages_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "key", name=op.f("pages_pkey")),
    )
    op.create_table(
        "providers",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("options", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("encrypted_secret", sa.Text(), nullable=True),
        sa.Column("per_minute", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("providers_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "channel", name=op.f("providers_pkey")),
    )
    op.create_table(
        "refused_requests",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("detail", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("refused_requests_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("refused_requests_pkey")),
    )
    op.create_table(
        "route_states",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("ready_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("trouble", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("since", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("route_states_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "channel", name=op.f("route_states_pkey")),
    )
    op.create_table(
        "segments",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("condition", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("segments_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "key", name=op.f("segments_pkey")),
    )
    op.create_table(
        "signup_forms",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("content", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("signup_forms_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "key", name=op.f("signup_forms_pkey")),
    )
    op.create_table(
        "suppressions",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("suppressions_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "address", name=op.f("suppressions_pkey")),
    )
    op.create_table(
        "teammates",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("user_id", sa.Uuid(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("teammates_studios_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["user_id"], ["users.id"], name=op.f("teammates_users_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "user_id", name=op.f("teammates_pkey")),
    )
    op.create_index(op.f("teammates_user_id_idx"), "teammates", ["user_id"], unique=False)
    op.create_table(
        "templates",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("templates_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "key", name=op.f("templates_pkey")),
    )
    op.create_table(
        "terms",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("terms_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "kind", "key", name=op.f("terms_pkey")),
    )
    op.create_table(
        "tokens",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Uuid(), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["user_id"], ["users.id"], name=op.f("tokens_users_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("digest", name=op.f("tokens_pkey")),
    )
    op.create_index(op.f("tokens_user_id_idx"), "tokens", ["user_id"], unique=False)
    op.create_table(
        "workflows",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("draft", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("draft_revision", sa.Integer(), nullable=False),
        sa.Column("draft_saved_by", sa.Text(), nullable=False),
        sa.Column("draft_saved_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("workflows_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("workflows_pkey")),
    )
    op.create_index(op.f("workflows_key_studio_id_idx"), "workflows", ["key", "studio_id"], unique=True)
    op.create_table(
        "assistant_requests",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("earlier", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("workflow_id", sa.Uuid(), nullable=True),
        sa.Column("before", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("repairs", sa.Integer(), nullable=False),
        sa.Column("counts", sa.Boolean(), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("message", sa.Text(), nullable=True),
        sa.Column("document", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=True),
        sa.Column("assumptions", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("warnings", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "workflow_id"],
            ["workflows.studio_id", "workflows.id"],
            name=op.f("assistant_requests_workflows_fkey"),
            ondelete="SET NULL (workflow_id)",
        ),
        sa.ForeignKeyConstraint(
            ["studio_id"], ["studios.id"], name=op.f("assistant_requests_studios_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("assistant_requests_pkey")),
    )
    op.create_index(
        op.f("assistant_requests_status_idx"),
        "assistant_requests",
        ["status"],
        unique=False,
        postgresql_where=sa.text("status IN ('queued', 'running')"),
    )
    op.create_index(
        op.f("assistant_requests_workflow_id_idx"), "assistant_requests", ["workflow_id"], unique=False
    )
    op.create_table(
        "backtests",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("workflow_id", sa.Uuid(), nullable=False),
        sa.Column("document", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("starts_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("report", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=True),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "workflow_id"],
            ["workflows.studio_id", "workflows.id"],
            name=op.f("backtests_workflows_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("backtests_pkey")),
    )
    op.create_index(
        op.f("backtests_status_idx"),
        "backtests",
        ["status"],
        unique=False,
        postgresql_where=sa.text("status IN ('queued', 'running')"),
    )
    op.create_index(op.f("backtests_workflow_id_idx"), "backtests", ["workflow_id"], unique=False)
    op.create_table(
        "bookings",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("class_name", sa.Text(), nullable=True),
        sa.Column("instructor", sa.Text(), nullable=True),
        sa.Column("location", sa.Text(), nullable=True),
        sa.Column("starts_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("cancel_deadline", sa.DateTime(timezone=True), nullable=True),
        sa.Column("booked_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("checked_in_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("cancelled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("late_cancel", sa.Boolean(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.Column("state_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("stamps", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("bookings_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("member_id", "external_id", "studio_id", name=op.f("bookings_pkey")),
    )
    op.create_index(
        op.f("bookings_member_id_checked_in_at_idx"),
        "bookings",
        ["member_id", "checked_in_at"],
        unique=False,
        postgresql_where=sa.text("state = 'attended'"),
    )
    op.create_table(
        "count_deltas",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("workflow_id", sa.Uuid(), nullable=False),
        sa.Column("number", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("amounts", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "workflow_id"],
            ["workflows.studio_id", "workflows.id"],
            name=op.f("count_deltas_workflows_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("workflow_id", "number", "studio_id", name=op.f("count_deltas_pkey")),
    )
    op.create_table(
        "counts",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("workflow_id", sa.Uuid(), nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("measure", sa.Text(), nullable=False),
        sa.Column("amount", sa.Numeric(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "workflow_id"],
            ["workflows.studio_id", "workflows.id"],
            name=op.f("counts_workflows_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(
            "workflow_id", "day", "place", "measure", "studio_id", name=op.f("counts_pkey")
        ),
    )
    op.create_table(
        "draft_edits",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("workflow_id", sa.Uuid(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("document", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("typing_in", sa.Text(), nullable=True),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "workflow_id"],
            ["workflows.studio_id", "workflows.id"],
            name=op.f("draft_edits_workflows_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "workflow_id", "number", name=op.f("draft_edits_pkey")),
    )
    op.create_table(
        "events",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=True),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("occurred_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("arrived_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("payload", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("history", sa.Boolean(), nullable=False),
        sa.Column("ignored", sa.Text(), nullable=True),
        sa.Column("ancestry", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("events_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("events_pkey")),
    )
    op.create_index(
        "events_by_type_idx", "events", [sa.literal_column("lower(type)"), "studio_id", "id"], unique=False
    )
    op.create_index(
        op.f("events_external_id_studio_id_idx"),
        "events",
        ["external_id", "studio_id"],
        unique=True,
        postgresql_where=sa.text("external_id IS NOT NULL"),
    )
    op.create_index(
        "events_from_the_feed_idx",
        "events",
        ["studio_id", "arrived_at"],
        unique=False,
        postgresql_where=sa.text("source = 'api' AND NOT history"),
    )
    op.create_index(
        op.f("events_member_id_occurred_at_idx"), "events", ["member_id", "occurred_at"], unique=False
    )
    op.create_index(
        op.f("events_subject_studio_id_id_idx"),
        "events",
        ["subject", "studio_id", "id"],
        unique=False,
        postgresql_where=sa.text("type = 'form.submitted'"),
    )
    op.create_table(
        "import_files",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("import_id", sa.Uuid(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "import_id"],
            ["imports.studio_id", "imports.id"],
            name=op.f("import_files_imports_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "import_id", name=op.f("import_files_pkey")),
    )
    op.create_table(
        "import_parts",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("import_id", sa.Uuid(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("member_ids", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "import_id"],
            ["imports.studio_id", "imports.id"],
            name=op.f("import_parts_imports_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "import_id", "number", name=op.f("import_parts_pkey")),
    )
    op.create_table(
        "import_problems",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("import_id", sa.Uuid(), nullable=False),
        sa.Column("rejected", sa.Boolean(), nullable=False),
        sa.Column("row", sa.Integer(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=True),
        sa.Column("cells", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "import_id"],
            ["imports.studio_id", "imports.id"],
            name=op.f("import_problems_imports_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("import_problems_pkey")),
    )
    op.create_index(
        op.f("import_problems_import_id_rejected_row_idx"),
        "import_problems",
        ["import_id", "rejected", "row"],
        unique=False,
    )
    op.create_table(
        "inputs",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("number", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("event_id", sa.Uuid(), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("inputs_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "number", name=op.f("inputs_pkey")),
    )
    op.create_index(
        op.f("inputs_member_id_at_number_idx"), "inputs", ["member_id", "at", "number"], unique=False
    )
    op.create_table(
        "memberships",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("renews_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.Column("state_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("stamps", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("memberships_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("member_id", "external_id", "studio_id", name=op.f("memberships_pkey")),
    )
    op.create_table(
        "notes",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("notes_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("notes_pkey")),
    )
    op.create_index(op.f("notes_member_id_idx"), "notes", ["member_id"], unique=False)
    op.create_table(
        "orders",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("total", sa.Numeric(), nullable=True),
        sa.Column("purchase_type", sa.Text(), nullable=True),
        sa.Column("location", sa.Text(), nullable=True),
        sa.Column("paid_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("refunded_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.Column("state_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("stamps", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("orders_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("member_id", "external_id", "studio_id", name=op.f("orders_pkey")),
    )
    op.create_table(
        "packages",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("credits", sa.Integer(), nullable=True),
        sa.Column("credits_left", sa.Integer(), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("purchased_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.Column("state_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("stamps", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("packages_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("member_id", "external_id", "studio_id", name=op.f("packages_pkey")),
    )
    op.create_table(
        "page_links",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("page", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("page_links_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("page_links_pkey")),
    )
    op.create_index(op.f("page_links_member_id_idx"), "page_links", ["member_id"], unique=False)
    op.create_index(op.f("page_links_token_idx"), "page_links", ["token"], unique=True)
    op.create_table(
        "participants",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("workflow_id", sa.Uuid(), nullable=False),
        sa.Column("trial", sa.Text(), nullable=False),
        sa.Column("arm", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("measure_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("outcomes", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("participants_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["studio_id", "workflow_id"],
            ["workflows.studio_id", "workflows.id"],
            name=op.f("participants_workflows_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(
            "member_id", "workflow_id", "trial", "studio_id", name=op.f("participants_pkey")
        ),
    )
    op.create_index(
        op.f("participants_measure_at_idx"),
        "participants",
        ["measure_at"],
        unique=False,
        postgresql_where=sa.text("measure_at IS NOT NULL"),
    )
    op.create_index(
        op.f("participants_workflow_id_trial_at_idx"),
        "participants",
        ["workflow_id", "trial", "at"],
        unique=False,
        postgresql_where=sa.text("outcomes IS NULL"),
    )
    op.create_table(
        "payments",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("amount", sa.Numeric(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.Column("state_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("stamps", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("payments_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("member_id", "external_id", "studio_id", name=op.f("payments_pkey")),
    )
    op.create_table(
        "refusals",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("event_id", sa.Uuid(), nullable=False),
        sa.Column("workflow_id", sa.Uuid(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("detail", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("refusals_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["studio_id", "workflow_id"],
            ["workflows.studio_id", "workflows.id"],
            name=op.f("refusals_workflows_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "event_id", "workflow_id", name=op.f("refusals_pkey")),
    )
    op.create_index(op.f("refusals_member_id_at_idx"), "refusals", ["member_id", "at"], unique=False)
    op.create_table(
        "reviews",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("rating", sa.Numeric(), nullable=True),
        sa.Column("text", sa.Text(), nullable=True),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("external_id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.Column("state_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("stamps", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("reviews_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("member_id", "external_id", "studio_id", name=op.f("reviews_pkey")),
    )
    op.create_table(
        "set_asides",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("set_asides_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "member_id", name=op.f("set_asides_pkey")),
    )
    op.create_table(
        "signups",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("form", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=True),
        sa.Column("entry", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("confirmed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("mail_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("mail_attempts", sa.Integer(), nullable=False),
        sa.Column("mail_problem", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id", "form"],
            ["signup_forms.studio_id", "signup_forms.key"],
            name=op.f("signups_signup_forms_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("signups_pkey")),
    )
    op.create_index(
        op.f("signups_mail_at_idx"),
        "signups",
        ["mail_at"],
        unique=False,
        postgresql_where=sa.text("mail_at IS NOT NULL"),
    )
    op.create_table(
        "staff_tasks",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("location", sa.Text(), nullable=True),
        sa.Column("taken_by", sa.Text(), nullable=True),
        sa.Column("done_by", sa.Text(), nullable=True),
        sa.Column("done_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("staff_tasks_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("staff_tasks_pkey")),
    )
    op.create_index(op.f("staff_tasks_member_id_idx"), "staff_tasks", ["member_id"], unique=False)
    op.create_index(
        op.f("staff_tasks_studio_id_created_at_idx"),
        "staff_tasks",
        ["studio_id", "created_at"],
        unique=False,
        postgresql_where=sa.text("done_at IS NULL"),
    )
    op.create_index(
        op.f("staff_tasks_studio_id_done_at_idx"),
        "staff_tasks",
        ["studio_id", "done_at"],
        unique=False,
        postgresql_where=sa.text("done_at IS NOT NULL"),
    )
    op.create_table(
        "status_changes",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("workflow_id", sa.Uuid(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "workflow_id"],
            ["workflows.studio_id", "workflows.id"],
            name=op.f("status_changes_workflows_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("status_changes_pkey")),
    )
    op.create_table(
        "workflow_versions",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("workflow_id", sa.Uuid(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("document", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("published_by", sa.Text(), nullable=False),
        sa.Column("published_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("lingering", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "workflow_id"],
            ["workflows.studio_id", "workflows.id"],
            name=op.f("workflow_versions_workflows_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "workflow_id", "number", name=op.f("workflow_versions_pkey")),
    )
    op.create_table(
        "backtest_samples",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("backtest_id", sa.Uuid(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("sent", sa.Integer(), nullable=False),
        sa.Column("shown", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["studio_id", "backtest_id"],
            ["backtests.studio_id", "backtests.id"],
            name=op.f("backtest_samples_backtests_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("backtest_samples_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "backtest_id", "position", name=op.f("backtest_samples_pkey")),
    )
    op.create_index(op.f("backtest_samples_member_id_idx"), "backtest_samples", ["member_id"], unique=False)
    op.create_table(
        "journeys",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("workflow_id", sa.Uuid(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("event_id", sa.Uuid(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("step_id", sa.Text(), nullable=True),
        sa.Column("reached_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("on_time_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("wake_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("message_id", sa.Uuid(), nullable=True),
        sa.Column("memory", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("history_length", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("converted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id", "event_id"],
            ["events.studio_id", "events.id"],
            name=op.f("journeys_events_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("journeys_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["studio_id", "workflow_id", "version"],
            ["workflow_versions.studio_id", "workflow_versions.workflow_id", "workflow_versions.number"],
            name=op.f("journeys_workflow_versions_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("journeys_pkey")),
    )
    op.create_index(
        op.f("journeys_event_id_workflow_id_idx"), "journeys", ["event_id", "workflow_id"], unique=True
    )
    op.create_index(
        op.f("journeys_member_id_ended_at_workflow_id_idx"),
        "journeys",
        ["member_id", "ended_at", "workflow_id"],
        unique=False,
    )
    op.create_index(
        op.f("journeys_studio_id_wake_at_idx"),
        "journeys",
        ["studio_id", "wake_at"],
        unique=False,
        postgresql_where=sa.text("wake_at IS NOT NULL"),
    )
    op.create_index(
        op.f("journeys_workflow_id_status_step_id_id_idx"),
        "journeys",
        ["workflow_id", "status", "step_id", "id"],
        unique=False,
    )
    op.create_table(
        "history",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("journey_id", sa.Uuid(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("step_id", sa.Text(), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("detail", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id", "journey_id"],
            ["journeys.studio_id", "journeys.id"],
            name=op.f("history_journeys_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "journey_id", "number", name=op.f("history_pkey")),
    )
    op.create_index(
        op.f("history_step_id_outcome_studio_id_journey_id_idx"),
        "history",
        ["step_id", "outcome", "studio_id", "journey_id"],
        unique=False,
        postgresql_where=sa.text("step_id IS NOT NULL"),
    )
    op.create_table(
        "messages",
        sa.Column("studio_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("member_id", sa.Uuid(), nullable=False),
        sa.Column("journey_id", sa.Uuid(), nullable=False),
        sa.Column("step_id", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("inserted", postgresql.ARRAY(sa.Integer()), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("send_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=True),
        sa.Column("provider_id", sa.Text(), nullable=True),
        sa.Column("sent_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("lease_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("settled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("delivered_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("undelivered_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("opened_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("clicked_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("bounced_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["studio_id", "journey_id"],
            ["journeys.studio_id", "journeys.id"],
            name=op.f("messages_journeys_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["studio_id", "member_id"],
            ["members.studio_id", "members.id"],
            name=op.f("messages_members_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("studio_id", "id", name=op.f("messages_pkey")),
    )
    op.create_index(
        op.f("messages_channel_idx"),
        "messages",
        ["channel"],
        unique=False,
        postgresql_where=sa.text("status = 'sending'"),
    )
    op.create_index(op.f("messages_journey_id_idx"), "messages", ["journey_id"], unique=False)
    op.create_index(
        op.f("messages_member_id_sent_at_idx"), "messages", ["member_id", "sent_at"], unique=False
    )
    op.create_index(
        "messages_other_channels_idx",
        "messages",
        ["channel", "studio_id", "id"],
        unique=False,
        postgresql_where=sa.text("channel <> 'email'"),
    )
    op.create_index(
        "messages_previewed_idx",
        "messages",
        ["studio_id", "id"],
        unique=False,
        postgresql_where=sa.text("provider = 'preview'"),
    )
    op.create_index(
        op.f("messages_provider_id_idx"),
        "messages",
        ["provider_id"],
        unique=False,
        postgresql_where=sa.text("provider = 'onesignal'"),
    )
    op.create_index(
        op.f("messages_status_studio_id_id_idx"),
        "messages",
        ["status", "studio_id", "id"],
        unique=False,
        postgresql_where=sa.text("status IN ('failed', 'unknown', 'skipped', 'cancelled')"),
    )
    op.create_index(
        op.f("messages_step_id_studio_id_journey_id_idx"),
        "messages",
        ["step_id", "studio_id", "journey_id"],
        unique=False,
        postgresql_where=sa.text("opened_at IS NOT NULL"),
    )
    op.create_index(
        op.f("messages_studio_id_channel_send_at_id_idx"),
        "messages",
        ["studio_id", "channel", "send_at", "id"],
        unique=False,
        postgresql_where=sa.text("status = 'queued'"),
    )
