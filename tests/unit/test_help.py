from typer.testing import CliRunner

from podledger.cli.main import app
from podledger.cli.run import Role


def test_run_names_its_roles_in_words():
    text = CliRunner().invoke(app, ["run", "--help"]).output
    assert "--role ROLE" in text
    assert all(role in text for role in Role)
