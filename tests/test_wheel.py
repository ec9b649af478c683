"""A wheel holds every file that the product reads."""

import zipfile

from hatchling.builders.wheel import WheelBuilder

from tests.support.installation import CHECKOUT

PLACES = {
    "engine": "engine",
    "tasks": "tasks",
    "webapp": "webapp",
    "templates": "webapp/_assets/templates",
    "static": "webapp/_assets/static",
    "migrations": "engine/operations/_migrations",
}


def test_the_wheel_holds_every_file_of_the_product(tmp_path):
    [wheel] = WheelBuilder(str(CHECKOUT)).build(directory=str(tmp_path), versions=["standard"])
    expected = {
        f"{place}/{file.relative_to(CHECKOUT / folder)}"
        for folder, place in PLACES.items()
        for file in (CHECKOUT / folder).rglob("*")
        if file.is_file() and file.suffix != ".pyc"
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
