"""Run by Alembic, on the connection that `database.migrate` hands it."""

from alembic import context

# Under a name of our own, as the database may hold other programs' tables too.
context.configure(connection=context.config.attributes["connection"], version_table="records_version")
context.run_migrations()
