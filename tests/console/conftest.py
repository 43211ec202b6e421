import pytest

from postgres import running_postgres


@pytest.fixture(scope="package")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_database(request, tmp_path_factory):
    """A function that gives the `records.url` of an empty database."""
    if request.param == "sqlite":
        return lambda: str(tmp_path_factory.mktemp("records") / "records.db")
    return request.getfixturevalue("postgres").new_database
