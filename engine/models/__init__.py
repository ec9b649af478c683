"""Tables and tenancy. Importing any model registers them all, since they refer to each other by name."""

from importlib import import_module
from pkgutil import iter_modules

for module in iter_modules(__path__):
    import_module(f"{__name__}.{module.name}")
