"""Opening the database, and bringing its tables up to date."""

import sqlite3
from pathlib import Path

import sqlalchemy as sa

from cordboard.engine.errors import CordboardError

MIGRATION_LOCK = 0x636F7264  # Any number that all nodes share.
# Without these, a PostgreSQL that has vanished would hold a query for a quarter of an hour.
POSTGRES_LIMITS = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 10}


def open_database(url: str) -> sa.Engine:
    """Return an engine for a `RecordsSettings.url`. It connects when first used."""
    # Hidden parameters keep what callers said out of error messages.
    if "://" not in url:
        engine = sa.create_engine(sa.URL.create("sqlite", database=url), hide_parameters=True)
        sa.event.listen(engine, "connect", _tune_sqlite)
        return engine
    try:
        address = sa.make_url(url).set(drivername="postgresql+psycopg")
    except ValueError, sa.exc.ArgumentError:  # Their text could quote the password.
        raise CordboardError(
            "records.url is not of the form postgresql://USER:PASSWORD@HOST:PORT/NAME"
        ) from None
    limits = {name: value for name, value in POSTGRES_LIMITS.items() if name not in address.query}
    return sa.create_engine(address, hide_parameters=True, pool_pre_ping=True, connect_args=limits)


def _tune_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")  # Readers never hold up the writer.
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA secure_delete = ON")  # What retention deletes is really gone.


def migrate(engine: sa.Engine) -> None:
    """Create or upgrade the tables: whole or not at all, and one node at a time."""
    from alembic import command, config, util  # Slow to import, and readers have no need of it.

    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
        settings = config.Config(attributes={"connection": connection})
        scripts = Path(__file__).with_name("migrations")
        settings.set_main_option("script_location", str(scripts).replace("%", "%%"))
        try:
            command.upgrade(settings, "head")
        except util.CommandError as error:
            raise CordboardError(f"the call records are from a newer Cordboard: {error}") from error


def cause(error: Exception) -> str:
    """Return the database's own complaint, in one line."""
    return str(getattr(error, "orig", None) or error).partition("\n")[0]
