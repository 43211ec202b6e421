"""Time the console's pages and exports on a large store of made-up calls, and the cost of writing records.

python tests/bench/records.py [--turns 1000000] [--postgres] [--folder DIR]
"""

import argparse
import contextlib
import random
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import psutil
import sqlalchemy as sa

from console.desk import Desk, answer, writer_process
from cordboard.dialogs.trace import Prompting, Turn
from cordboard.server.records import schema
from cordboard.server.records.database import migrate, open_database
from cordboard.server.records.facts import Ended, Party, SipMessage, Started
from cordboard.server.records.recorder import CallRecorder
from cordboard.server.records.store import Store
from postgres import running_postgres

TURNS_A_CALL, DAYS, QUESTIONS, DIALOGS = 4, 29, 600, ("account", "collect", "menu")
TRACE = [SipMessage(0, False, "x" * 400)] * 6
BATCH_CALLS = 1000


def play_call(rng, number, start, observe, end):
    call_id, dialog = f"{rng.getrandbits(64):016x}", rng.choice(DIALOGS)
    start(Started(call_id, "sip", dialog, f"+1555{number:07}", "8005550199"))
    for _ in range(TURNS_A_CALL):
        prompt = f"Please give your answer to question {chr(0x100 + rng.randrange(QUESTIONS // 3))} now."
        observe(call_id, Prompting(prompt, True))
        observe(call_id, Turn(prompt, *answer(rng.choices(["match", "nomatch", "noinput"], [17, 2, 1])[0])))
    end(call_id, Ended(Party.CALLER, "BYE", {"loss_percent": 0.1, "jitter_ms": 2.0}, TRACE))


def batch_of_facts(rng):
    facts, recorders = [], []
    for number in range(BATCH_CALLS):
        play_call(
            rng,
            number,
            lambda call: recorders.append(CallRecorder(call, False, facts.append)),
            lambda _, trace: recorders[-1].observe(trace),
            lambda _, how: recorders[-1].end(how),
        )
    return facts


def fill(url, turns):
    """Write one batch of calls as a server does, and let the database copy it, under new ids and dates."""
    engine = open_database(url)
    migrate(engine)
    Store(engine, "bench").write(list(enumerate(batch_of_facts(random.Random(0)), 1)))
    copies, now = turns // (TURNS_A_CALL * BATCH_CALLS), datetime.now(UTC)
    with engine.begin() as connection:
        first_calls = connection.execute(schema.calls.select()).mappings().all()
        counts = connection.execute(schema.prompt_days.select()).mappings().all()
        last_ids = {
            t: connection.scalar(sa.select(sa.func.max(t.c.id))) for t in (schema.turns, schema.events)
        }
        for copy in range(1, copies):
            at = now - timedelta(days=DAYS) * (1 - copy / copies)
            rows = [
                {**call, "id": f"{call['id']}{copy}", "caller": f"+1{copy:03}{number:07}"}
                | dict.fromkeys(["started_at", "ended_at"], at + timedelta(seconds=number))
                for number, call in enumerate(first_calls)
            ]
            connection.execute(schema.calls.insert(), rows)
            for table, last_id in last_ids.items():
                kept = [column for column in table.c if column.name not in ("id", "call_id")]
                source = sa.select(table.c.call_id + str(copy), *kept).where(table.c.id <= last_id)
                connection.execute(table.insert().from_select([table.c.call_id, *kept], source))
        days = [{**row, "day": row["day"] - timedelta(days=n)} for n in range(1, DAYS) for row in counts]
        connection.execute(schema.prompt_days.insert(), days)
    if engine.dialect.name == "postgresql":  # As autovacuum would have done meanwhile.
        with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
            connection.exec_driver_sql("ANALYZE")
    engine.dispose()


def time_pages(desk):
    oldest = desk.get("calls", until=(datetime.now(UTC) - timedelta(days=DAYS * 0.7)).isoformat())[0]
    prompt_id = desk.get("prompts")[0]["prompt_id"]
    pages = {
        "live calls": "calls/live",
        "calls": "calls",
        "calls, far back": f"calls?before={oldest['id']}",
        "calls of a dialog, with trouble": "calls?dialog=menu&troubled=true",
        "calls, search for an old caller": f"calls?search={oldest['caller'][1:]}",
        "calls, search that finds none": "calls?search=nobody",
        "one call": f"calls/{oldest['id']}",
        "prompts, 30 days": "prompts?days=30",
        "rejected answers": "answers",
        "rejected answers of a prompt": f"answers?prompt_id={prompt_id}",
    }
    print(f"{'page (5 requests)':34} {'median ms':>10} {'worst ms':>10} {'our CPU ms':>11}")
    for name, path in pages.items():
        times_ms, began_cpu_s = [], time.process_time()
        for _ in range(5):
            began_s = time.perf_counter()
            desk.http.get(f"/api/{path}").raise_for_status()
            times_ms.append(1000 * (time.perf_counter() - began_s))
        cpu_ms = 200 * (time.process_time() - began_cpu_s)
        print(f"{name:34} {sorted(times_ms)[2]:10.0f} {max(times_ms):10.0f} {cpu_ms:11.0f}", flush=True)


def time_export(desk):
    memory_mb, rows, began_cpu_s = [], -1, time.process_time()
    with desk.http.stream("GET", "/api/export/turns.csv") as response:
        for piece in response.iter_raw():
            rows += piece.count(b"\n")
            memory_mb.append(psutil.Process().memory_info().rss / 1e6)
    tenth = max(memory_mb[: len(memory_mb) // 10 + 1])
    print(f"export: {rows} turns in {time.process_time() - began_cpu_s:.0f} s of CPU;", end=" ")
    print(f"peak memory {tenth:.0f} MB after a tenth, {max(memory_mb):.0f} MB after all")


def time_writing(desk, calls_a_second=10, seconds=10):
    """Ten calls a second is what 300 calls of half a minute come to."""
    console, rng, writer = desk.console, random.Random(), writer_process()
    began_writer_s, control_s = sum(writer.cpu_times()[:2]), []

    def one_call():
        began_s = time.thread_time()
        play_call(rng, 0, console.started, console.observe, console.ended)
        control_s.append(time.thread_time() - began_s)

    for _ in range(calls_a_second * seconds):
        desk.on_loop(one_call)
        time.sleep(1 / calls_a_second)
    control_ms, writer_ms = (
        1000 * s / len(control_s) for s in (sum(control_s), sum(writer.cpu_times()[:2]) - began_writer_s)
    )
    print(f"CPU a call of {TURNS_A_CALL} turns: control {control_ms:.2f} ms, writer {writer_ms:.2f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--folder", type=Path, help="keep the SQLite file here, and use it again")
    parser.add_argument("--skip-export", action="store_true")
    args = parser.parse_args()
    with contextlib.ExitStack() as stack:
        file = Path(args.folder or stack.enter_context(tempfile.TemporaryDirectory()), f"{args.turns}.db")
        url = stack.enter_context(running_postgres()).new_database() if args.postgres else str(file)
        if args.postgres or not file.exists():
            fill(url, args.turns)
        desk = stack.enter_context(Desk(url))
        time_pages(desk)
        if not args.skip_export:
            time_export(desk)
        time_writing(desk)


if __name__ == "__main__":
    main()
