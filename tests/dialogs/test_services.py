"""Each service, by whole calls. Keys stand in for speech where the logic is what is tested."""

import sqlite3

import pytest

from cordboard.dialogs import Outcome
from cordboard.dialogs.services import load_services, store
from cordboard.dialogs.testing import NOISY_ECHOING, Caller, Conditions, speech
from cordboard.dialogs.trace import Turn
from cordboard.engine.errors import CordboardError
from postgres import running_postgres

CALLED, PAYING, CALLING = "4125550123", "3125550177", "2025550100"


@pytest.fixture
def services(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return load_services()


def rows(query):
    return sqlite3.connect(store.DEFAULT_FILE).execute(query).fetchall()


def bills():
    return rows("select kind, caller, called, billed_to, round(seconds), demonstration from service_billing")


def reply(party, words):
    """Speak, and confirm a read-back that the test does not depend on."""
    party.say(words)
    if "Is that right?" in (party.question() or "") or "Did you" in party.heard[-1]:
        party.say("yes")


def key_in(caller, *entries):
    for keys in entries:
        caller.press(keys)


@pytest.mark.parametrize("over_the_prompt", [False, True])
def test_id_like_to_make_a_collect_call_please(services, over_the_prompt):
    with Caller(services["collect"], line=NOISY_ECHOING) as caller:
        (caller.interrupt if over_the_prompt else caller.say)("I'd like to make a collect call, please")
        assert caller.question() == "What number would you like to call collect?"
    first = next(trace.result for trace in caller.trace if isinstance(trace, Turn))
    assert (first.value, first.barged_in) == ("collect", over_the_prompt)


def ring_collect(caller):
    key_in(caller, "1", CALLED, "1")
    caller.say("yes, yes")  # A name that is meant to come back as an echo.
    return caller.called()


def test_a_collect_call_is_bridged_and_billed_on_a_yes(services):
    with Caller(services["collect"]) as caller:
        party = ring_collect(caller)
        party.say("yes")
        caller.finish(talk_s=7)
    assert party.heard[0] == "Hello. You have a collect call from [recording]"
    assert bills() == [("collect", CALLING, CALLED, CALLED, 7, 0)]


@pytest.mark.parametrize(
    "behave",
    [
        lambda party: party.say("no"),
        lambda party: party.say("yesterday"),
        lambda party: party.say("hello"),
        lambda party: party.say(
            "Hi, you have reached our voicemail. Yes, we are out, so please leave a message."
        ),
        lambda party: party.hang_up(),
        lambda party: None,
    ],
    ids=["no", "yesterday", "hello", "voicemail", "hang-up", "echo"],
)
def test_nothing_but_a_yes_accepts_a_charge(services, behave):
    with Caller(services["collect"], line=Conditions(echo_loss_db=6, echo_delay_ms=300)) as caller:
        behave(ring_collect(caller))
        caller.finish()
    assert caller.heard[-1] == "Sorry, the charges were not accepted. Goodbye."
    assert bills() == caller.notes("bridge") == []


def test_a_calling_card_needs_its_pin(services):
    with Caller(services["collect"]) as caller:
        reply(caller, "calling card")
        key_in(caller, "4125550196", "1111", "4125550196", "7391", CALLED, "1")
        caller.finish()
    assert "That card number and PIN don't match." in caller.heard
    assert bills() == [("calling card", CALLING, CALLED, "4125550196", 5, 0)]
    assert "7391" not in rows("select * from service_cards")[0]


def test_a_third_number_is_asked_before_the_call_is_made(services):
    with Caller(services["collect"]) as caller:
        reply(caller, "third number")
        key_in(caller, CALLED, "1", PAYING, "1")
        caller.say("yes, yes")
        caller.called().say("yes")
        caller.finish()
    assert [note["destination"] for note in caller.notes("dial")] == [PAYING, CALLED]
    assert bills() == [("third number", CALLING, CALLED, PAYING, 5, 0)]


def test_the_demonstration_party_takes_a_call_and_says_what_it_is(services):
    with Caller(services["collect"], demonstration=True) as caller:
        reply(caller, "person to person")
        key_in(caller, CALLED, "1")
        caller.say("the manager")
        caller.finish()
    assert "This is the demonstration party" in " ".join(caller.heard)
    assert "One moment, please." not in caller.heard
    assert [(bill[0], bill[3], bill[5]) for bill in bills()] == [("person to person", CALLING, 1)]


def test_the_operator_is_a_word_away(services):
    with Caller(services["collect"]) as caller:
        reply(caller, "operator")
    assert caller.transferred_to == "operator"


def test_an_account_by_voice(services):
    with Caller(services["account"]) as caller:
        reply(caller, "1234 5674")
        reply(caller, "one five two, one three")
        caller.say("yes")
        caller.finish()
    assert "Your balance is $1234.56." in caller.heard
    assert "Your billing address is 1 Sample Street, Exampleton." in caller.heard


def test_guesses_at_a_zip_code_are_limited_in_a_call_and_across_calls(services, monkeypatch):
    monkeypatch.setattr(store, "MOST_FAILURES", 3)
    for guesses in (["11111", "22222", "33333"], ["15213"] * 3):
        with Caller(services["account"]) as caller:
            key_in(caller, "12345675", "12345674", *guesses)  # The first fails the Luhn check.
            caller.finish()
        assert caller.transferred_to == "operator"
        assert "balance" not in " ".join(caller.heard)


def test_accounts_from_a_spreadsheet_in_postgresql(tmp_path):
    sheet = tmp_path / "accounts.csv"
    with running_postgres() as postgres:
        settings = {"database": postgres.new_database(), "accounts": sheet.name}
        for balance, spoken in [
            ("1.234,50", "Your balance is $1234.50."),
            ("($7)", "You have a credit of $7.00."),
        ]:
            sheet.write_text(
                f"Our accounts\r\n\r\nAccount No;ZIP Code;Balance\r\n00018;2134;{balance}\r\n", "utf-8-sig"
            )
            with Caller(load_services(settings, tmp_path)["account"]) as caller:
                key_in(caller, "00018", "99999", "02134")
                caller.finish()
            assert spoken in caller.heard
        del settings["accounts"]
        with Caller(load_services(settings)["features"]) as caller:
            key_in(caller, "2", "1", "2")
            assert caller.question() == "Shall I turn off call waiting?"
        with Caller(load_services(settings)["collect"]) as caller:
            key_in(caller, "4", CALLED, "1")
            caller.say("the manager")
            caller.called().press("1")
            caller.finish()
        assert caller.notes("billing")[0]["billed_to"] == CALLING


def test_a_nested_menu_by_name_digit_and_key(services):
    with Caller(services["menu"], outcomes={"sales": Outcome.BUSY}) as caller:
        reply(caller, "opening hours")
        assert caller.question().startswith("We are open")
        caller.press("1")
        assert caller.question().startswith("Sorry, nobody there can take your call. For sales")
        reply(caller, "billing")
        reply(caller, "go back")
        reply(caller, "three")
        caller.press("1")
        caller.finish()
    assert caller.transferred_to == "repairs"


def test_features_are_kept_for_each_line(services):
    with Caller(services["features"]) as caller:
        reply(caller, "turn on call forwarding")
        key_in(caller, "1", CALLED, "1", "4", "2", "9")
    assert rows("select * from service_features") == [(CALLING, "call forwarding", 1, CALLED)]
    for number, state in [(CALLING, "on"), (PAYING, "off")]:
        with Caller(services["features"], number=number) as caller:
            key_in(caller, "5", "9")
        assert caller.heard[1].startswith(f"Call forwarding is {state}.")
    with Caller(services["features"], number="anonymous") as caller:
        caller.finish()
    assert caller.transferred_to == "operator"


def test_a_number_is_read_back_before_it_is_dialled(services):
    with Caller(services["dial"], outcomes={CALLED: Outcome.BUSY}) as caller:
        caller.say(speech("four one two, five five five, zero one two three"))
        assert caller.question() == "I heard four one two, five five five, zero one two three. Is that right?"
        assert not caller.notes("dial")
        caller.say("yes")
        caller.finish()
    assert caller.heard[-1] == "That line is busy. Goodbye."


def test_the_directory_tells_twins_apart_and_gives_quotes(services):
    with Caller(services["directory"]) as caller:
        caller.say("the front desk, please")
        assert caller.question() == "Did you mean Front Desk?"
        key_in(caller, "1", "2", "1")
        caller.finish()
    assert caller.transferred_to == "208"
    with Caller(services["directory"]) as caller:
        reply(caller, "Example Instruments")
    assert "$108.10" in caller.heard[-1]


OPTION = '[[options]]\nname = "a"\n'


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("acounts", "", r"\[services\]: acounts: unknown setting"),
        ("accounts", "number,zip,balance\n12345675,15213,1", "line 2: the number 12345675 fails the Luhn"),
        ("accounts", "number,zip,balance\n4.11E+15,15213,1", "line 2: .* format it as text"),
        ("accounts", "number,zip,balance\n0018,15213,1.2345", "line 2: the balance '1.2345'"),
        (
            "accounts",
            "number,zip,balance\n0018,15213,1\n0018,15213,2",
            "line 3: repeats the number of line 2",
        ),
        ("cards", "number,pin\n0018,73915", "line 2: the PIN is not 4 digits$"),
        (
            "directory",
            "name,extension,detail\nSales,1,east\nsales,2,east",
            "line 3: repeats the name of line 2",
        ),
        ("directory", "name,extension\nSales,1\n???,2", "line 3: .* has no word to say"),
        ("menu", "[[options]", "is not valid TOML.*line 1"),
        ("menu", OPTION, "options.1: 'a' needs `say`"),
        ("menu", OPTION + 'say = "A."\ntranfer = "x"', "options.1.tranfer: unknown setting"),
        ("menu", OPTION + 'service = "weather"', "'weather' is not one of the services"),
        ("menu", (OPTION + 'say = "A."\n') * 2, "share a name or a key"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(tmp_path, option, content, message):
    (tmp_path / "file").write_text(content)
    with pytest.raises(CordboardError, match=message):
        load_services({option: "file"}, tmp_path)


def test_a_database_that_cannot_be_opened_gives_one_line(tmp_path):
    account = load_services({"database": f"sqlite:///{tmp_path}/no/such.db"})["account"]
    with pytest.raises(CordboardError, match=r"^cannot open the services' database: unable to open .* file$"):
        account.start()
