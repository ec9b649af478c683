"""The operator's settings, from the environment or a `.env` file."""

from functools import cache

from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_file=".env", env_ignore_empty=True, extra="ignore")

    database_url: str = ""
    redis_url: str = ""
    public_url: str = "http://127.0.0.1:8000"
    smtp_url: str | None = None
    mail_from: str | None = None
    secret_key: str = ""


@cache
def settings() -> Settings:
    return Settings()
