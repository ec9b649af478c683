"""The database session of the current request."""

from flask_sqlalchemy import SQLAlchemy
from sqlalchemy.orm import Session

from engine.models.base import Base

db = SQLAlchemy(metadata=Base.metadata, session_options={"expire_on_commit": False})


def session() -> Session:
    return db.session()
