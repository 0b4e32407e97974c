"""Which stores get started, from which programs, and what a failure says."""

import os
import shutil

import pytest

from tests.stores.embedded.users import ask_valkey, processes_in
from tests.support.stores import free_port
from waiting_room.errors import SetupError
from waiting_room.settings import Settings
from waiting_room.stores.embedded import programs
from waiting_room.stores.embedded.stores import open_stores

SECRET = "s" * 32
ELSEWHERE = {"database_url": "postgresql://127.0.0.1:1/none", "secret": SECRET}


def refusal(**settings):
    with pytest.raises(SetupError) as failure, open_stores(Settings(**settings)):
        pass
    assert "\n" not in str(failure.value)
    return str(failure.value)


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """An empty cache, an empty PATH and a dead proxy. Gives the folder of the real programs."""
    real = programs.find_valkey().parent
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for name in "HTTPS_PROXY", "https_proxy":
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    for name in "NO_PROXY", "no_proxy":
        monkeypatch.delenv(name, raising=False)
    return real


def test_with_both_urls_no_folder_is_made(tmp_path):
    given = Settings(data_dir=tmp_path / "unused", valkey_url="valkey://127.0.0.1:1", **ELSEWHERE)
    with open_stores(given) as settings:
        assert settings == given
    assert not given.data_dir.exists()


def test_only_the_missing_store_runs_by_default_in_the_users_data_home(
    tmp_path, monkeypatch, capfd
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with open_stores(Settings(**ELSEWHERE)) as settings:
        assert ask_valkey(settings.valkey_url, "PING")
        assert settings.database_url == ELSEWHERE["database_url"]
        assert settings.secret.get_secret_value() == SECRET
    assert sorted(each.name for each in tmp_path.glob("waiting-room/*")) == [
        "valkey",
        "waiting-room-format",
    ]
    output, messages = capfd.readouterr()
    assert output == ""
    assert f"Started Valkey, with data in {tmp_path}/waiting-room\n" in messages


def test_a_closed_folder_works_and_stays_closed(tmp_path):
    tmp_path.chmod(0o700)
    with open_stores(Settings(data_dir=tmp_path)):
        postgres = [process for process in processes_in(tmp_path) if process.name() == "postgres"]
        assert postgres
        assert all(0 not in process.uids() for process in postgres)
    assert tmp_path.stat().st_mode & 0o777 == 0o700


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "file").touch()
    assert "it is not a folder" in refusal(data_dir=tmp_path / "file")
    assert f"Cannot use the data folder {tmp_path}/file/x" in refusal(data_dir=tmp_path / "file/x")


def test_a_newer_format_is_left_alone(tmp_path):
    (tmp_path / "waiting-room-format").write_text("2\n")
    assert "has format '2'" in refusal(data_dir=tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["waiting-room-format"]


def test_another_users_folder_is_left_alone(tmp_path, monkeypatch):
    (tmp_path / "waiting-room-format").write_text("1\n")
    owner = os.geteuid()
    monkeypatch.setattr(os, "geteuid", lambda: owner + 1)
    assert f"belongs to user {owner}" in refusal(data_dir=tmp_path)


def test_an_emptied_secret_is_not_used(tmp_path):
    (tmp_path / "secret").touch()
    assert f"{tmp_path}/secret is damaged" in refusal(data_dir=tmp_path)


def test_data_of_another_postgres_version(tmp_path):
    (tmp_path / "postgres/data").mkdir(parents=True)
    (tmp_path / "postgres/data/PG_VERSION").write_text("9.6\n")
    assert "belongs to Postgres 9.6" in refusal(data_dir=tmp_path)
    assert processes_in(tmp_path) == []


def test_a_server_that_cannot_start_is_quoted(tmp_path):
    with open_stores(Settings(data_dir=tmp_path, **ELSEWHERE)):
        pass
    next(tmp_path.glob("valkey/data/*/*.incr.aof")).write_text("not a log\n")
    message = refusal(data_dir=tmp_path, **ELSEWHERE)
    assert message.startswith("Valkey did not start: ")
    assert "append only file" in message
    assert processes_in(tmp_path) == []


def test_offline_it_uses_the_servers_on_path_or_says_what_to_install(offline, tmp_path, capfd):
    message = refusal(data_dir=tmp_path / "data", **ELSEWHERE)
    assert "could not be downloaded" in message
    assert "valkey-server is not on PATH" in message

    (tmp_path / "bin").mkdir()
    for name in "valkey-server", "postgres":
        (tmp_path / "bin" / name).symlink_to(offline / name)
    assert programs.find_postgres(tmp_path / "new") == (offline / "postgres").resolve()
    with open_stores(Settings(data_dir=tmp_path / "data", **ELSEWHERE)) as settings:
        assert ask_valkey(settings.valkey_url, "PING")
    assert f"Using {tmp_path}/bin/valkey-server, as " in capfd.readouterr().err


def test_deleting_the_folder_under_a_user_leaves_no_server(tmp_path):
    folder = tmp_path / "data"
    with open_stores(Settings(data_dir=folder, **ELSEWHERE)):
        shutil.rmtree(folder)
    assert processes_in(folder) == []
