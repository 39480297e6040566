from tests.e2e.conftest import controllers, jobs  # noqa: F401
