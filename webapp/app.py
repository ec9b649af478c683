"""Builds the Flask application."""

from importlib import import_module
from pkgutil import walk_packages

from apiflask import APIFlask

from engine.database import ENGINE_OPTIONS, driver_url
from engine.settings import settings
from webapp import api, operations, pages
from webapp.assets import ASSETS
from webapp.extensions import db


def create_app() -> APIFlask:
    app = APIFlask(
        __name__,
        title="Regulars",
        template_folder=str(ASSETS / "templates"),
        static_folder=str(ASSETS / "static"),
        json_errors=False,
        docs_path=None,
        spec_path=None,
    )
    app.config.update(
        SECRET_KEY=settings().secret_key,
        SQLALCHEMY_DATABASE_URI=driver_url(settings().database_url),
        SQLALCHEMY_ENGINE_OPTIONS=ENGINE_OPTIONS,
    )
    db.init_app(app)
    operations.init_app(app)
    _register_blueprints(app)
    return app


def _register_blueprints(app: APIFlask) -> None:
    """Each module under `pages` and `api` that defines `blueprint` is served."""
    for package in (pages, api):
        for module in walk_packages(package.__path__, f"{package.__name__}."):
            blueprint = getattr(import_module(module.name), "blueprint", None)
            if blueprint and blueprint.import_name == module.name:
                app.register_blueprint(blueprint)
