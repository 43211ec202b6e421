"""Migrations, retention, and what happens when the database or a node fails."""

import json
import resource
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from console.desk import Desk, answer, writer_process
from cordboard.engine.audio import silence
from cordboard.engine.errors import CordboardError
from cordboard.server.records import schema, writer
from cordboard.server.records.database import migrate, open_database
from cordboard.server.records.facts import Started
from cordboard.server.records.recorder import CallRecorder
from cordboard.server.records.settings import RecordsSettings
from cordboard.server.records.store import Store
from serving import wait_for


@pytest.fixture
def engine(new_database):
    engine = open_database(new_database())
    migrate(engine)
    yield engine
    engine.dispose()


def column(engine, selected):
    with engine.connect() as connection:
        return sorted(connection.scalars(sa.select(selected)))


def started(call_id):
    facts = []
    CallRecorder(Started(call_id, "sip", "menu", "", ""), False, facts.append)
    return facts[0]


def test_the_migrations_make_the_schema_and_refuse_a_later_one(engine):
    migrate(engine)
    with engine.begin() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "records_version"})
        assert compare_metadata(context, schema.metadata) == []
        connection.execute(sa.text("UPDATE records_version SET version_num = '9999'"))
    with pytest.raises(CordboardError, match="newer Cordboard"):
        migrate(engine)


def test_a_write_whose_outcome_was_unknown_can_be_repeated(engine):
    store = Store(engine, "node")
    facts = [(1, started("a")), (2, started("b"))]
    store.write(facts[:1])
    store.write(facts)
    assert column(engine, schema.calls.c.id) == ["a", "b"]


def test_only_a_silent_nodes_calls_are_ended(engine):
    dead, alive, sweeper = (Store(engine, name) for name in ("dead", "alive", "sweeper"))
    dead.write([(1, started("a"))])
    between = datetime.now(UTC)
    alive.write([(1, started("b"))])
    sweeper.forget_nodes(between)
    ending = schema.calls.c.id + " " + sa.func.coalesce(schema.calls.c.ended_by, "live")
    assert column(engine, ending) == ["a server", "b live"]


def test_a_fact_that_the_database_refuses_costs_no_other(new_database):
    backlog, url = writer.Backlog(), new_database()
    backlog.fill(json.dumps(started(call_id)).encode() + b"\n" for call_id in "abacd")
    writer.Writer(url, 30, "node", backlog).run()
    assert column(open_database(url), schema.calls.c.id) == list("abcd")


def test_a_full_backlog_gives_up_audio_first(monkeypatch):
    monkeypatch.setattr(writer, "BACKLOG_BYTES", 100)
    monkeypatch.setattr(writer, "AUDIO_BACKLOG_BYTES", 30)
    backlog = writer.Backlog()
    backlog.fill([b'["audio", {}]\n'] * 10 + [b'["turn", {}]\n'] * 10)
    assert [kind for _, (kind, _) in backlog.oldest(len(backlog.lines))] == ["audio"] * 3 + ["turn"] * 5
    assert backlog.dropped == 12


def test_retention_takes_all_of_an_old_call_and_nothing_else(new_database):
    url = new_database()
    with Desk(url, audio=True) as desk:
        old, new = desk.start(), desk.start()
        for call_id in (old, new):
            desk.ask(call_id, f"ZIP code, {'old' if call_id == old else 'new'}?", answer())
            desk.record(call_id, silence(20), silence(20))
            desk.hang_up(call_id)
    engine, long_ago = open_database(url), datetime.now(UTC) - timedelta(days=8)
    with engine.begin() as connection:
        connection.execute(schema.calls.update().where(schema.calls.c.id == old).values(ended_at=long_ago))
        days = schema.prompt_days
        connection.execute(days.update().where(days.c.prompt.contains("old")).values(day=long_ago.date()))

    def keep(keep_days):
        backlog = writer.Backlog()
        backlog.fill([])
        writer.Writer(url, keep_days, "node", backlog).run()
        keys = (schema.calls.c.id, schema.turns.c.call_id, schema.events.c.call_id, schema.audio.c.call_id)
        return [set(column(engine, key)) for key in keys]

    assert keep(0) == keep(9) == [{old, new}] * 4
    assert keep(7) == [{new}] * 4
    assert column(engine, days.c.prompt) == ["ZIP code, new?"]


def outage(desk, begin, end):
    """Serve a call while records cannot be stored, and expect all of it afterwards."""
    desk.end(desk.start())
    begin()
    try:
        call_id = desk.start()
        desk.ask(call_id, "ZIP code?", answer())
        desk.hang_up(call_id)
        wait_for(lambda: desk.get("status")["records_fault"])
        assert desk.http.get("/ready").status_code == 200
        assert "cordboard_records_up 0.0" in desk.http.get("/metrics").text
        listing = desk.http.get("/api/export/calls.csv")
    finally:
        end()
    assert desk.stored(call_id, lambda call: call["ended_at"])["turn_count"] == 1
    wait_for(lambda: not desk.get("status")["records_fault"])
    return listing


def test_records_wait_for_a_lost_postgresql(postgres):
    with Desk(postgres.new_database()) as desk:
        listing = outage(desk, postgres.stop, postgres.start)
    assert listing.status_code == 503
    assert "out of reach" in listing.json()["detail"]


def test_records_wait_for_room_on_the_disk(tmp_path):
    def limit_files(size):
        return lambda: resource.prlimit(
            writer_process().pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY)
        )

    with Desk(tmp_path / "records.db") as desk:
        assert outage(desk, limit_files(1), limit_files(resource.RLIM_INFINITY)).status_code == 200


def test_the_writer_outlasts_sigterm_and_is_replaced_when_killed(tmp_path):
    with Desk(tmp_path / "records.db") as desk:
        call_id = desk.stored(desk.start())["id"]
        writer_process().terminate()
        desk.end(desk.start())
        assert not desk.get("status")["records_fault"]
        writer_process().kill()
        wait_for(lambda: desk.get("status")["records_fault"])
        desk.ask(call_id, "ZIP code?", answer())
        assert desk.end(call_id)["turn_count"] == 1
    assert (tmp_path / "records.db").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("url", ["mysql://db/calls", "sqlite://", ":memory:", ""])
def test_other_databases_are_refused(url):
    with pytest.raises(ValueError, match="url"):
        RecordsSettings(url=url)


def test_a_file_that_cannot_be_made_is_one_line_unless_it_is_the_default(tmp_path, monkeypatch, caplog):
    with pytest.raises(CordboardError, match=r"cannot keep call records in .*missing.*: No such file"):
        RecordsSettings(url=f"sqlite:///{tmp_path}/missing/calls.db").with_file_made()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "cordboard-records.db").mkdir()
    assert RecordsSettings().with_file_made().file.is_file()
    assert "until records.url is set" in caplog.text
