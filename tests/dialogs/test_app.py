import io
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cordboard.dialogs.app import load_app
from cordboard.engine.errors import CordboardError
from cordboard.server.cli import main

HEAD = "from cordboard.dialogs import *\n"
DIALOG = '@dialog("a")\nasync def {}(call):\n    "Say yes."\n'


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_an_app_as_windows_saves_it_can_import_its_neighbours():
    Path("neighbour_of_app.py").write_text("")
    source = f"import neighbour_of_app\n{HEAD}{DIALOG.format('f')}"
    Path("app.py").write_text(source, "utf-8-sig", newline="\r\n")
    assert {name: found.hint for name, found in load_app("app.py").items()} == {"a": "Say yes."}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "cannot read app.py: No such file"),
        ("x = (\n", r"app.py, line 1: SyntaxError: '\(' was never closed"),
        ("\nimport no_such_thing", "app.py, line 2: ModuleNotFoundError: No module named 'no_such_thing'"),
        ("import json\njson.loads('')", "app.py, line 2: JSONDecodeError"),
        ("raise SystemExit('two\\nlines')", "app.py, line 1: SystemExit: two lines"),
        (HEAD + "Choice([])", "app.py, line 2: there is nothing to choose from"),
        (HEAD + '@dialog("a")\ndef f(call): ...', "line 2: the dialog a must be an `async def`"),
        (HEAD + '@dialog("a")\nasync def f(): ...', "line 2: the dialog a must take one argument"),
        (HEAD + "@dialog\nasync def f(call): ...", "line 2: a dialog needs a name"),
        (HEAD + DIALOG.format("f") + DIALOG.format("g"), "two dialogs are named a"),
        (HEAD, "app.py has no dialog"),
    ],
)
def test_a_broken_app_gives_one_line(source, message):
    if source:
        Path("app.py").write_text(source)
    with pytest.raises(CordboardError, match=message) as raised:
        load_app("app.py")
    assert "\n" not in str(raised.value)


def run_pytest():
    result = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    return result.stdout


def test_the_starter_and_the_tutorial_pass_their_own_tests():
    assert main(["new", "order-desk"]) == 0
    tutorial = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
    for name, source in re.findall(r"```python\n# (\S+\.py)\n(.*?)```", tutorial, re.DOTALL):
        Path(name).write_text(source)
    assert "6 passed" in run_pytest()


@pytest.mark.parametrize(
    ("name", "message"), [("mine", "already exists"), ("json", "already uses"), ("3 x", "cannot name")]
)
def test_new_overwrites_and_shadows_nothing(name, message, capsys):
    Path("test_mine.py").write_text("kept")
    assert main(["new", name]) == 1
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in Path().iterdir()] == ["kept"]


def test_a_service_is_tried_from_the_terminal(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("@missing.wav\n\n4125550123\nyes\n"))
    assert main(["call", "dial"]) == 0
    shown = capsys.readouterr()
    assert "cannot read missing.wav" in shown.err
    assert "I heard four one two, five five five, zero one two three." in shown.out
    assert "connected to the demonstration party" in shown.out


def test_call_lists_the_dialogs_that_there_are(capsys):
    assert main(["call", "weather"]) == 1
    assert "no dialog named weather; choose from menu, collect" in capsys.readouterr().err
