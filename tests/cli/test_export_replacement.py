"""An export replaces all of its files or none, and leaves no file of an earlier export."""

import errno
import json
import os
import resource
import shutil
from pathlib import Path

import pytest

from eclmap import InputError
from eclmap.files import replace_files
from eclmap_tui.figures import evidence, paper
from eclmap_tui.manuscript import typeset
from tests.app.stores import write_store
from tests.support import run_command, run_subprocess


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return write_store(tmp_path_factory.mktemp("replacement"), channels=2, models=["L2N2", "L2N3"])


@pytest.fixture
def one_figure(monkeypatch):
    monkeypatch.setattr(paper, "FIGURES", {"raw": evidence.plot_raw_flux})
    monkeypatch.setattr(paper, "OVERVIEWS", {})
    monkeypatch.setitem(paper._STYLE, "savefig.dpi", 40)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def run_export(store, kind, output, *options):
    return run_command("export", store, kind, "-o", output, "--force", "--workers", 1, *options)


def make_file_size_limiter(byte_count):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, byte_count))


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "name"), [("map", ""), ("tables", ""), ("arviz", "draws.nc")])
def test_full_disk_changes_no_file(store, tmp_path, kind, name):
    directory = tmp_path / 'escaped \\ by "DuckDB"'
    directory.mkdir()
    assert run_export(store, kind, directory / name, "--models", "L2N2").exit_code == 0
    expected = read_files(directory)
    options = ("-o", directory / name, "--force", "--models", "L2N3")
    result = run_subprocess("export", store, kind, *options, preexec_fn=make_file_size_limiter(20_000))
    assert result.exit_code == 2
    assert f"Cannot write {directory / name}: File too large. Nothing was changed." in result.stderr
    assert read_files(directory) == expected


def test_failed_export_leaves_no_new_directory(tmp_path):
    with pytest.raises(InputError), replace_files(tmp_path / "new/output", "provenance"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failing_index", range(6))
def test_interrupt_at_any_rename_restores_the_earlier_files(tmp_path, monkeypatch, failing_index):
    for name in ("a", "provenance", "stale"):
        (tmp_path / name).write_text("old")
    expected = read_files(tmp_path)
    states = []

    def replace_then_interrupt(source, destination):
        os.replace(source, destination)  # noqa: PTH105
        states.append({path.name: path.read_text() for path in tmp_path.glob("[!.]*")})
        if len(states) == failing_index + 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", replace_then_interrupt)
    with (
        pytest.raises(KeyboardInterrupt),
        replace_files(tmp_path, "provenance", [tmp_path / "stale"]) as staging,
    ):
        for name in ("a", "provenance", "z"):
            (staging / name).write_text("new")
    assert read_files(tmp_path) == expected
    # A SIGKILL could leave any of these states. None mixes old and new files, or has a provenance for a
    # partial set.
    for state in states:
        assert len(set(state.values())) <= 1
        assert "provenance" not in state or len(state) == 3


def test_replacement_follows_symlink_and_preserves_mode(tmp_path):
    target = tmp_path / "elsewhere"
    target.touch(mode=0o640)
    (tmp_path / "output").mkdir()
    (tmp_path / "output/link").symlink_to(target)
    with replace_files(tmp_path / "output", "provenance") as staging:
        (staging / "link").write_text("new")
    assert (tmp_path / "output/link").is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)


@pytest.mark.slow
def test_single_channel_map_removes_stale_draws(store, tmp_path):
    (tmp_path / "harmonic-draws-notes.npy").touch()
    assert run_export(store, "map", tmp_path).exit_code == 0
    assert (
        "harmonic-draws-0.npy, harmonic-draws-1.npy"
        in run_export(store, "map", tmp_path, "--channel", 1).stderr
    )
    assert set(read_files(tmp_path)) == {
        *("map.csv", "harmonics.csv", "harmonic-draws.npy", "map-provenance.json"),
        "harmonic-draws-notes.npy",
    }


@pytest.mark.slow
@pytest.mark.usefixtures("one_figure")
def test_figures_in_another_format_stay_only_with_the_same_provenance(store, tmp_path):
    assert run_export(store, "figures", tmp_path, "--channel", 0).exit_code == 0
    assert run_export(store, "figures", tmp_path, "--channel", 0, "--format", "png").exit_code == 0
    assert set(read_files(tmp_path)) == {"raw.pdf", "raw.png", "figures-provenance.json"}
    assert run_export(store, "figures", tmp_path, "--channel", 1).exit_code == 0
    assert set(read_files(tmp_path)) == {"raw.pdf", "figures-provenance.json"}
    (tmp_path / "raw.png").write_text("user file")
    assert run_export(store, "figures", tmp_path, "--channel", 0).exit_code == 0
    assert (tmp_path / "raw.png").read_text() == "user file"


@pytest.mark.slow
@pytest.mark.usefixtures("one_figure")
def test_paper_never_mixes_files_of_different_selections(store, tmp_path, monkeypatch):
    monkeypatch.setattr(typeset, "_PASSES", [("touch", "paper.pdf")])
    assert run_export(store, "figures", tmp_path, "--channel", 1).exit_code == 0
    assert run_export(store, "paper", tmp_path, "--channel", 0).exit_code == 0
    expected = read_files(tmp_path)
    assert "paper.pdf" in expected and "figures-provenance.json" not in expected
    assert "holds a paper of another run" in run_export(store, "figures", tmp_path, "--channel", 1).stderr

    monkeypatch.setattr(typeset, "_PASSES", [(shutil.which("false"),)])
    with monkeypatch.context() as patch:
        patch.setattr(typeset, "TemporaryFile", lambda dir: Path("/dev/full").open("wb"))  # noqa: SIM115
        assert "No space left on device" in run_export(store, "paper", tmp_path, "--channel", 1).stderr
    assert read_files(tmp_path) == expected

    assert "false failed" in run_export(store, "paper", tmp_path, "--channel", 1).stderr
    assert set(read_files(tmp_path)) == set(expected) - {"paper.pdf"}
    assert json.loads((tmp_path / "paper-provenance.json").read_text())["selection"]["channel"] == 1
