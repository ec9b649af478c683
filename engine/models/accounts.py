"""The people who sign in, what they may do in each studio, and the secrets that let them in.

Secrets are stored only as digests, so a copy of the database opens nothing. Those of a queued email
and of an authenticator app are encrypted.
"""

from datetime import date, datetime
from uuid import UUID

from sqlalchemy import BigInteger, ForeignKey, Index, Text, true
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import Mapped, mapped_column

from engine.models.base import Base, CreatedAt, Id, StudioOwned, in_studio


class User(Base):
    __tablename__ = "users"

    id: Mapped[Id]
    email: Mapped[str] = mapped_column(unique=True)  # lower case
    name: Mapped[str]
    password_hash: Mapped[str]
    is_operator: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[CreatedAt]
    # The second factor, the half minute of the last code that was taken, and the unused recovery codes.
    encrypted_totp_secret: Mapped[str | None]
    last_totp_step: Mapped[int | None] = mapped_column(BigInteger)
    recovery_digests: Mapped[list[str] | None] = mapped_column(ARRAY(Text))

    @property
    def has_second_factor(self) -> bool:
        return self.encrypted_totp_secret is not None


class Token(Base):
    """A signed-in browser, a step towards signing in, or a one-time link."""

    __tablename__ = "tokens"

    digest: Mapped[str] = mapped_column(primary_key=True)
    purpose: Mapped[str]
    user_id: Mapped[UUID | None] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    expires_at: Mapped[datetime]
    # Of a signed-in browser.
    device: Mapped[str | None]
    ip_address: Mapped[str | None]
    last_used_at: Mapped[datetime | None]


class Throttle(Base):
    """How often something was tried in the present window."""

    __tablename__ = "throttles"

    digest: Mapped[str] = mapped_column(primary_key=True)
    attempts: Mapped[int]
    resets_at: Mapped[datetime] = mapped_column(index=True)


class Teammate(StudioOwned):
    __tablename__ = "teammates"
    __table_args__ = (in_studio(),)

    user_id: Mapped[UUID] = mapped_column(
        ForeignKey("users.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    role: Mapped[str]  # staff, admin or owner
    # The keys of the locations that they are limited to while they are staff. Empty for all.
    locations: Mapped[list[str] | None] = mapped_column(ARRAY(Text))
    # The Monday email, which goes only to owners, and the studio's day on which one was last queued.
    gets_summary: Mapped[bool] = mapped_column(default=True, server_default=true())
    summarised_on: Mapped[date | None]
    created_at: Mapped[CreatedAt]


class Invitation(StudioOwned):
    __tablename__ = "invitations"
    __table_args__ = (in_studio(), Index(None, "digest", unique=True))

    id: Mapped[Id]
    email: Mapped[str | None]  # without one, whoever holds the link may accept
    role: Mapped[str]
    digest: Mapped[str]
    locations: Mapped[list[str] | None] = mapped_column(ARRAY(Text))  # as on Teammate
    # Empty when the operator or a command invited.
    inviter_id: Mapped[UUID | None] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    expires_at: Mapped[datetime]


class ApiKey(StudioOwned):
    __tablename__ = "api_keys"
    __table_args__ = (in_studio(), Index(None, "digest", unique=True))

    id: Mapped[Id]
    name: Mapped[str]
    digest: Mapped[str]
    ending: Mapped[str]  # the last characters, to tell keys apart
    scopes: Mapped[list[str]] = mapped_column(ARRAY(Text))  # each a KeyScope
    created_by: Mapped[str]
    created_at: Mapped[CreatedAt]
    last_used_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]


class AuditEntry(StudioOwned):
    __tablename__ = "audit_entries"
    __table_args__ = (in_studio(),)

    id: Mapped[Id]
    actor: Mapped[str]
    # Names are free text; this tells two people of one name apart.
    actor_email: Mapped[str | None]
    summary: Mapped[str]
    # The settings that changed, each as a "label" with its "old" and "new" value in words.
    changes: Mapped[list[dict[str, str]] | None] = mapped_column(JSONB(none_as_null=True))
    created_at: Mapped[CreatedAt]
