"""`cordboard check`, and through it the settings."""

import re
from pathlib import Path

import pytest

from cordboard.server.cli import main
from cordboard.server.media.settings import MediaSettings
from cordboard.server.settings import Settings
from cordboard.server.sip.settings import SipSettings, TrunkSettings
from sip.certificates import write_certificate

DOCS = Path(__file__).parents[2] / "docs"
TRUNK = '[trunks.pbx]\nhost = "127.0.0.2"\n'


@pytest.fixture
def check(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def check(text, *arguments):
        (tmp_path / "cordboard.toml").write_bytes(text.encode())
        status = main(["check", "--settings", "cordboard.toml", *arguments])
        return status, "".join(capsys.readouterr())

    return check


def test_good_settings_as_windows_saves_them(check, tmp_path):
    text = f'\ufeff{TRUNK}dial = "2??"\n[destinations]\noperator = "0"\n[routes]\n100 = "menu"\n'
    status, output = check(text.replace("\n", "\r\n"))
    assert status == 0 and "Destination operator: sip:0@127.0.0.2" in output and "may dial 2??" in output
    assert [path.name for path in tmp_path.iterdir()] == ["cordboard.toml"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[sip", "not valid TOML"),
        ("sip.prot = 5060", "sip.prot: unknown setting"),
        ("sip.port = 70000", "sip.port: Input should be less than"),
        ('sip.bind = "everywhere"', "sip.bind"),
        ('sip.certificate = "missing.pem"', "sip.certificate: Path does not point to a file"),
        ('sip.certificate = "cordboard.toml"', "cannot load cordboard.toml as a PEM certificate"),
        ('sip.private_key = "cordboard.toml"', "need a `certificate`"),
        ('voice = "./nowhere"', "cannot load the voice"),
        ("[trunks.pbx]", "trunks.pbx: give `host`"),
        ('trunks.pbx.host = "127.0.0.2:5060"', "the port goes in `port`"),
        (TRUNK + "register = true", "need a `username`"),
        (TRUNK + 'pasword = "hunter2"', "trunks.pbx.pasword: unknown setting"),
        (TRUNK + 'password = ["hunter2"]', "trunks.pbx.password"),
        (TRUNK + 'username = "a"\npassword_env = "NO_SUCH_VARIABLE"', "NO_SUCH_VARIABLE is not set"),
        ('routes.100 = "mneu"', "routes.100: there is no dialog named 'mneu'"),
        ('destinations.desk = "200"', "needs a trunk"),
        ('destinations.desk = "http://desk"', "not a number or a SIP address"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(check, text, cause):
    status, output = check(text)
    assert status == 1 and cause in output and output.count("\n") == 1 and "hunter2" not in output


def test_the_examples_in_the_trunk_guide(check, tmp_path, monkeypatch):
    monkeypatch.setenv("PBX_PASSWORD", "secret")
    (tmp_path / "key.pem").write_bytes(write_certificate(tmp_path / "fullchain.pem").read_bytes())
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / "trunks.md").read_text(), re.DOTALL)
    assert examples and [output for status, output in map(check, examples) if status] == []


def test_the_reference_has_every_setting():
    models = Settings, SipSettings, TrunkSettings, MediaSettings
    names = [field.alias or name for model in models for name, field in model.model_fields.items()]
    reference = (DOCS / "settings.md").read_text()
    assert [name for name in names if not re.search(rf"`\[?{name}\b", reference)] == []


def test_a_broken_app(check, tmp_path):
    (tmp_path / "app.py").write_text("def (")
    status, output = check("", "app.py")
    assert status == 1 and "app.py" in output
