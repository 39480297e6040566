"""Files that are generated from the code. `make schemas` rewrites them."""

from pathlib import Path

from podledger.schemas import schemas, settings_page

ROOT = Path(__file__).parents[2]


def test_the_schemas_are_those_of_the_models():
    folder = ROOT / "schemas"
    stored = {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*.json")}
    wanted = schemas()

    stale = {name for name in stored | wanted if stored.get(name) != wanted.get(name)}
    assert not stale, "run `make schemas`"


def test_the_page_of_settings_is_that_of_the_code():
    assert (ROOT / "docs" / "settings.md").read_text() == settings_page(), "run `make schemas`"
