"""Adds the second factor, what is known of each signed-in browser, and scopes. Existing keys get every scope."""

from alembic import op

revision = "0048"
down_revision = "0047"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE users ADD encrypted_totp_secret text, ADD last_totp_step bigint, ADD recovery_digests text[];
        ALTER TABLE tokens ADD device text, ADD ip_address text, ADD last_used_at timestamptz;
        ALTER TABLE studios ADD requires_second_factor boolean NOT NULL DEFAULT false;
        ALTER TABLE api_keys ADD scopes text[] NOT NULL DEFAULT '{all}';
        ALTER TABLE api_keys ALTER scopes DROP DEFAULT""")
