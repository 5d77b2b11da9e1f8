"""Reading and changing the config, as people really write it."""

import json
import os
import resource
import subprocess

import pytest

from ferryman.config import Problem, mask
from ferryman.config.editing import get_setting, set_setting, unset_setting
from ferryman.gateway.installation import Installation

CLEAN = """\
# Réglages de la maison
timezone = "Europe/Paris"

[model]  # the brain
base_url = "http://127.0.0.1:8000/v1"
api_key = "${MODEL_KEY}"   # from .env
name = "some-model"

[channels.telegram]
token = "1234:abcdefgh"
owner = 1
allow = [2, 3]
"""
ENV = "# Clés\nMODEL_KEY=sk-0123456789\n"


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "FERRYMAN_", "TELEGRAM_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("FERRYMAN_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text(CLEAN)
    (tmp_path / ".env").write_text(ENV)
    return tmp_path


def load():
    return Installation.open().settings.model_dump(serialize_as_any=True)


def complaint():
    with pytest.raises(Problem) as problem:
        load()
    assert "\n" not in str(problem.value)
    return str(problem.value)


def get(key):
    installation = Installation.open()
    return get_setting(installation.home, installation.keys, key)


def put(key, value):
    installation = Installation.open()
    set_setting(installation.home, installation.keys, key, value)


def test_a_clean_file_reads_as_written(home):
    settings = load()
    assert settings["model"]["api_key"] == "sk-0123456789"
    assert (settings["channels"]["telegram"]["owner"], settings["channels"]["telegram"]["allow"]) == ("1", ("2", "3"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_files_that_notepad_saved_read_the_same(home, encoding):
    clean = load()
    for name, text in {"config.toml": CLEAN, ".env": ENV}.items():
        mark = "\ufeff" if encoding == "utf-16-be" else ""
        (home / name).write_bytes((mark + text.rstrip().replace("\n", "\r\n")).encode(encoding))
    assert load() == clean
    put("model.name", "some-model")
    assert load() == clean


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"some-model"', "“some-model”"),
        ('"some-model"', "some-model"),
        ('"${MODEL_KEY}"', "${MODEL_KEY}"),
        ('"1234:abcdefgh"', "1234:abcdefgh  # mine"),
        ('"1234:abcdefgh"', '" 1234:abcdefgh "'),
        ("owner = 1", 'owner="1"'),
        ("owner = 1", "\towner\u00a0=\u00a01"),
        ("[2, 3]", '["2", 3,]'),
        ("[2, 3]", "2, 3"),
        ("8000/v1", "8000/v1/"),
        ("\n", "\r"),
    ],
)
def test_a_config_that_was_typed_by_hand_reads_the_same(home, old, new):
    clean = load()
    (home / "config.toml").write_text(CLEAN.replace(old, new))
    assert load() == clean


@pytest.mark.parametrize(
    "line",
    [
        "export MODEL_KEY='sk-0123456789'",
        " MODEL_KEY = sk-0123456789  # mine",
        "MODEL_KEY=“sk-0123456789”",
        'MODEL_KEY=sk-0123456789\nA="Bo 👨‍🔧 ✅"',
    ],
)
def test_an_env_file_that_was_typed_by_hand_reads_the_same(home, line):
    (home / ".env").write_text(line)
    assert load()["model"]["api_key"] == "sk-0123456789"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("api_key", "apikey", "no setting model.apikey. Did you mean model.api_key?"),
        ("[channels.telegram]", "[channels.telegarm]", "Did you mean channels.telegram?"),
        ("[channels.telegram]", "[telegram]", "Did you mean channels.telegram?"),
        ("[model]  # the brain\n", "", "no setting base_url. Did you mean model.base_url?"),
        ("Europe/Paris", "Paris", "timezone must be an IANA name"),
        ("http://127", "htp://127", "model.base_url must be a whole URL"),
        ("http://127", "http://me:word@127", "model.base_url cannot hold a name and password"),
        ("http://127", "127", "model.base_url must be a whole URL"),
        ("owner = 1", "owner = [1, 2]", "channels.telegram.owner should be a valid string"),
        ("owner = 1", "owner = 1\nowner = 2", "line 12: this key or table is there twice"),
        ('"some-model"', '"some-model', "line 7:"),
        ("MODEL_KEY", "OTHER_KEY", "model.api_key needs OTHER_KEY, which is not set"),
        ('token = "1234:abcdefgh"', "", "needs TELEGRAM_BOT_TOKEN"),
        ("[2, 3]", "[" * 5000, "nests brackets too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_one_line_that_names_it(home, old, new, said):
    (home / "config.toml").write_text(CLEAN.replace(old, new))
    assert said in complaint()


def test_a_broken_env_line_is_named_by_number_and_never_quoted(home):
    (home / ".env").write_text("A=1\n\nMODEL_KEY: sk-9876543210\n")
    assert ".env, line 3" in complaint()
    assert "sk-98" not in complaint()


def test_the_ending_that_notepad_adds_is_noticed(home):
    (home / "config.toml").rename(home / "config.toml.txt")
    assert "Rename it to config.toml" in complaint()


def test_the_environment_wins_over_the_env_file(home, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "from-the-environment")
    assert load()["model"]["api_key"] == "from-the-environment"


def test_the_usual_key_goes_only_to_the_usual_server(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-meant-for-openai")
    (home / "config.toml").write_text('[model]\nbase_url = "http://127.0.0.1:8000/v1"')
    assert load()["model"]["api_key"] is None
    (home / "config.toml").unlink()
    assert load()["model"]["api_key"] == "sk-meant-for-openai"


@pytest.mark.parametrize(
    ("key", "value", "old", "new"),
    [
        ("model.name", "4", '"some-model"', '"4"'),
        ("model.name", 'a"b\n[c]', '"some-model"', '"a\\"b\\n[c]"'),
        ("model.api_key", "${NOT_YET_SET}", "MODEL_KEY", "NOT_YET_SET"),
        ("channels.telegram.owner", "7", "owner = 1", "owner = 7"),
        ("channels.telegram.allow", "[4, -5]", "[2, 3]", "[4, -5]"),
        ("channels.telegram.groups", "-100123", "[2, 3]\n", "[2, 3]\ngroups = -100123\n"),
        ("http.port", "9000", "[2, 3]\n", "[2, 3]\n\n[http]\nport = 9000\n"),
    ],
)
def test_a_set_changes_one_line_and_keeps_comments_and_references(home, key, value, old, new):
    put(key, value)
    assert (home / "config.toml").read_text() == CLEAN.replace(old, new)


def test_a_set_keeps_the_encoding_the_line_ends_and_lines_typed_by_hand(home):
    typed = CLEAN.replace('"some-model"', "“some-model”").replace("\n", "\r\n")
    (home / "config.toml").write_bytes(typed.encode("utf-16"))
    put("channels.telegram.owner", "7")
    assert (home / "config.toml").read_bytes() == typed.replace("owner = 1", "owner = 7").encode("utf-16")


@pytest.mark.parametrize(
    ("key", "value"), [("http.port", "many"), ("http.prot", "1"), ("model", "x"), ("model.name.x", "1")]
)
def test_a_wrong_set_changes_nothing(home, key, value):
    with pytest.raises(Problem):
        put(key, value)
    assert (home / "config.toml").read_text() == CLEAN


def test_a_file_that_does_not_parse_is_never_overwritten(home):
    (home / "config.toml").write_text(broken := CLEAN.replace("[model]", "[model"))
    with pytest.raises(Problem, match="line 4"):
        put("http.port", "9000")
    assert (home / "config.toml").read_text() == broken


def test_unset_removes_a_mistyped_key(home):
    (home / "config.toml").write_text(CLEAN + "alow = 4\n")
    unset_setting(Installation.open().home, "channels.telegram.alow")
    assert (home / "config.toml").read_text() == CLEAN


def test_get_gives_the_value_in_force_and_hides_secrets(home):
    keys = ["model.name", "http.port", "channels.telegram.allow", "model.api_key", "channels.telegram.token"]
    assert list(map(get, keys)) == ["some-model", "8787", '["2", "3"]', "${MODEL_KEY}", "[secret]"]


def test_a_secret_is_masked_in_a_url_too(home):
    put("channels.telegram.proxy", "http://me:proxy-password@127.0.0.1:3128")
    load()
    assert mask("/bot1234%3Aabcdefgh some-model proxy-password") == "/bot[secret] some-model [secret]"


def test_a_secret_is_masked_in_json_too(home):
    (home / ".env").write_text(ENV + "DB_PASSWORD='hunter\"2 and more'")
    load()
    assert mask(json.dumps(['hunter"2 and more'])) == '["[secret]"]'


async def test_a_save_that_fails_halfway_leaves_the_old_file(ferryman):
    before = (ferryman.home / "config.toml").read_bytes()
    assert (await ferryman.cli("config", "get", "model.name")).out == "fake\n"
    failed = subprocess.run(
        [*ferryman.command, "config", "set", "model.name", "other"],
        env=ferryman.env | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)),
        capture_output=True,
    )
    assert failed.returncode == 1
    assert len(failed.stderr.splitlines()) == 1
    assert (ferryman.home / "config.toml").read_bytes() == before
    assert not list(ferryman.home.glob("*.tmp"))
