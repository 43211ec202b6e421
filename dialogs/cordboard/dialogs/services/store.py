"""The services' database, in SQLite or PostgreSQL. Its queries run in threads."""

import asyncio
import contextlib
import hashlib
import hmac
import logging
import tempfile
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sql

from cordboard.dialogs.services import sheets
from cordboard.dialogs.services.options import SAMPLES, Options
from cordboard.engine.errors import CordboardError
from cordboard.engine.grammar.builtin import Digits

DEFAULT_FILE = "cordboard-services.db"
MOST_FAILURES = 10  # Wrong PINs or ZIP codes for one number, over all calls, within `FAILURES_COUNT_FOR`.
FAILURES_COUNT_FOR = timedelta(days=1)

log = logging.getLogger("cordboard.dialogs")
_metadata = sql.MetaData()


def _table(name: str, key: Sequence[str], /, **types: Any) -> sql.Table:
    columns = (sql.Column[Any](column, kind, primary_key=column in key) for column, kind in types.items())
    return sql.Table(f"service_{name}", _metadata, *columns)


_TEXT, _TIME, _FLAG = sql.Text, sql.DateTime(timezone=True), sql.Boolean
ACCOUNTS = _table(
    "accounts",
    ["number"],
    number=_TEXT,
    zip=_TEXT,
    balance_cents=sql.BigInteger,
    address=_TEXT,
    imported=_FLAG,
)
CARDS = _table("cards", ["number"], number=_TEXT, pin_hash=_TEXT, imported=_FLAG)
FEATURES = _table("features", ["line", "feature"], line=_TEXT, feature=_TEXT, active=_FLAG, number=_TEXT)
BILLING = _table(
    "billing",
    ["id"],
    id=sql.Integer,
    at=_TIME,
    call_id=_TEXT,
    kind=_TEXT,
    caller=_TEXT,
    called=_TEXT,
    billed_to=_TEXT,
    seconds=sql.Float,  # Null until the call has ended.
    demonstration=_FLAG,
)
_FAILURES = _table("failures", ["id"], id=sql.Integer, subject=_TEXT, at=_TIME)
_IMPORTS = _table("imports", ["name"], name=_TEXT, digest=_TEXT)
sql.Index("service_failures_subject", _FAILURES.c.subject)


class Account(NamedTuple):
    zip: str
    balance_cents: int
    address: str | None


def hash_pin(number: object, pin: object) -> str:
    return hashlib.pbkdf2_hmac("sha256", str(pin).encode(), str(number).encode(), 1000).hex()


def _account_row(row: dict[str, object]) -> dict[str, object]:
    return {name: row[name] for name in ("number", "zip", "address")} | {"balance_cents": row["balance"]}


def _card_row(row: dict[str, object]) -> dict[str, object]:
    return {"number": row["number"], "pin_hash": hash_pin(row["number"], row["pin"])}


class Store:
    def __init__(self, options: Options) -> None:
        self._url = options.database
        self._engine: sql.Engine | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        # Samples never get into a database of the user's own.
        accounts = options.accounts or (None if options.database else SAMPLES / "accounts.csv")
        cards = options.cards or (None if options.database else SAMPLES / "cards.csv")
        self.has_sample_accounts = not (options.accounts or options.database)
        self.has_sample_cards = not (options.cards or options.database)
        self._sheets = [
            *([(ACCOUNTS, sheets.read_accounts(accounts), _account_row)] if accounts else []),
            *([(CARDS, sheets.read_cards(cards), _card_row)] if cards else []),
        ]
        self.account_number = self.card_number = Digits(minimum=4, maximum=20, luhn=True)

    def open(self) -> None:
        """Make the tables, bring in the files, and fit the grammars to the numbers that there are."""
        if self._engine:
            return
        try:
            if not self._url:
                with contextlib.suppress(OSError):
                    Path(DEFAULT_FILE).touch(0o600)  # It holds what callers prove themselves with.
            self._open(self._url or f"sqlite:///{Path(DEFAULT_FILE).absolute()}")
        except CordboardError as error:
            if self._url:
                raise
            log.warning("%s. Billing and features will last only until the server stops", error)
            self._scratch = tempfile.TemporaryDirectory(prefix="cordboard-")
            self._open(f"sqlite:///{self._scratch.name}/{DEFAULT_FILE}")

    def _open(self, address: str) -> None:
        try:
            url = sql.make_url(address)
            if url.drivername in ("postgres", "postgresql"):
                url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
            engine = sql.create_engine(url, pool_pre_ping=True, hide_parameters=True)
            with engine.begin() as connection:
                _metadata.create_all(connection)
                for sheet in self._sheets:
                    _bring_in(connection, *sheet)
                self.account_number = _fitted(connection, ACCOUNTS) or self.account_number
                self.card_number = _fitted(connection, CARDS) or self.card_number
        except (sql.exc.SQLAlchemyError, ImportError, ValueError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise CordboardError(f"cannot open the services' database: {cause}") from None
        self._engine, self._sheets = engine, []

    async def run(self, *statements: sql.Executable) -> Sequence[Sequence[Any]]:
        """Run statements in one transaction, and return the rows of the last."""

        def transact() -> Sequence[Sequence[Any]]:
            assert self._engine, "the store has not been opened"
            with self._engine.begin() as connection:
                for statement in statements:
                    result = connection.execute(statement)
                return result.all() if result.returns_rows else []

        return await asyncio.to_thread(transact)

    async def account(self, number: str) -> Account | None:
        rows = await self.run(sql.select(*ACCOUNTS.c[Account._fields]).where(ACCOUNTS.c.number == number))
        return Account(*rows[0]) if rows else None

    async def pin_hash(self, number: str) -> str | None:
        rows = await self.run(sql.select(CARDS.c.pin_hash).where(CARDS.c.number == number))
        return rows[0][0] if rows else None

    async def verify(self, subject: str, given: str, right: str) -> bool:
        """Compare a caller's proof. After too many failures even the right one fails, until they expire."""
        now, own = datetime.now(UTC), _FAILURES.c.subject == subject
        [(failures,)] = await self.run(
            sql.delete(_FAILURES).where(own, _FAILURES.c.at < now - FAILURES_COUNT_FOR),
            sql.select(sql.func.count()).where(own),
        )
        if failures >= MOST_FAILURES:
            return False
        if hmac.compare_digest(given, right):
            return True
        await self.run(sql.insert(_FAILURES).values(subject=subject, at=now))
        return False

    async def features(self, line: str) -> dict[str, str]:
        """Map each feature that is on to its number, if it takes one."""
        query = sql.select(*FEATURES.c["feature", "number"]).where(FEATURES.c.line == line, FEATURES.c.active)
        return {feature: number or "" for feature, number in await self.run(query)}

    async def switch(self, line: str, feature: str, active: bool, number: str | None) -> None:
        await self.run(
            sql.delete(FEATURES).where(FEATURES.c.line == line, FEATURES.c.feature == feature),
            sql.insert(FEATURES).values(line=line, feature=feature, active=active, number=number),
        )

    async def begin_bill(self, **record: object) -> int:
        [(bill,)] = await self.run(
            sql.insert(BILLING).values(at=datetime.now(UTC), **record).returning(BILLING.c.id)
        )
        return int(bill)

    async def end_bill(self, bill: int, seconds: float) -> None:
        await self.run(sql.update(BILLING).where(BILLING.c.id == bill).values(seconds=seconds))


def _bring_in(
    connection: sql.Connection,
    table: sql.Table,
    rows: sheets.Rows,
    stored_form: Callable[[dict[str, object]], dict[str, object]],
) -> None:
    """Replace the rows that came from a file, if it has changed. Rows from elsewhere stay."""
    digest, own = hashlib.sha256(repr(rows).encode()).hexdigest(), _IMPORTS.c.name == table.name
    if connection.scalar(sql.select(_IMPORTS.c.digest).where(own)) != digest:
        connection.execute(sql.delete(table).where(table.c.imported))
        connection.execute(sql.insert(table), [stored_form(row) | {"imported": True} for row in rows])
        connection.execute(sql.delete(_IMPORTS).where(own))
        connection.execute(sql.insert(_IMPORTS).values(name=table.name, digest=digest))


def _fitted(connection: sql.Connection, table: sql.Table) -> Digits | None:
    length = sql.func.length(table.c.number)
    shortest, longest = connection.execute(sql.select(sql.func.min(length), sql.func.max(length))).one()
    return Digits(minimum=shortest, maximum=longest, luhn=True) if shortest else None
