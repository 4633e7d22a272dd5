"""The user's configuration changes no result, and the user's checkout is never changed."""

import os
import subprocess

import pytest


def history(repo):
    root = repo.commit(None, {"list.txt": "first\r\nlast\r\n", "value.txt": "1\n"})
    base = repo.commit(root, {"list.txt": "first\r\nupstream\r\nlast\r\n", "value.txt": "2\n"})
    additive = repo.commit(root, {"list.txt": "first\r\nthe entry of the pin\r\nlast\r\n"})
    return base, additive, repo.commit(root, {"value.txt": "3\n"})


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_personal_settings_change_nothing(repo, new_repo, tmp_path, monkeypatch):
    commits = history(repo)
    plain = new_repo("plain")
    expected = plain.sim(*history(plain))
    assert expected["outcomes"] == ["additive", "conflict"]

    hook = tmp_path / "hooks" / "reference-transaction"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    repo.git("replace", commits[2], commits[1])
    settings = f"""
        [core]
        autocrlf = true
        abbrev = 5
        hooksPath = {hook.parent}
        [merge]
        default = union
        conflictStyle = zdiff3
        renormalize = true
        [merge "mine"]
        driver = true
        [rerere]
        enabled = true
        [commit]
        gpgSign = true
        [diff]
        external = false
        noprefix = true
        [color]
        ui = always
        [i18n]
        commitEncoding = latin1
        [user]
        useConfigOnly = true
        [init]
        defaultObjectFormat = sha256
    """
    for name in (tmp_path / ".gitconfig", repo.path / ".git" / "config"):
        with name.open("a") as file:
            file.write(settings)
    for name in (".config/git/attributes", f"{repo.path}/.git/info/attributes"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("* text merge=mine\n")
    repo.write(".gitattributes", "* merge=union\n")
    for name, value in {
        "GIT_AUTHOR_NAME": "Someone",
        "GIT_COMMITTER_DATE": "2001-02-03T04:05:06",
        "GIT_CONFIG_PARAMETERS": "'merge.default=union'",
        "GIT_DIFF_OPTS": "-u9",
        "GIT_DIR": str(plain.path / "absent"),
        "GIT_INDEX_FILE": str(tmp_path / "index"),
        "LANGUAGE": "de",
        "LC_ALL": "de_DE.UTF-8",
        "TZ": "Asia/Tokyo",
    }.items():
        monkeypatch.setenv(name, value)
    assert repo.sim(*commits) == expected
    assert not (tmp_path / "index").exists()


def test_only_objects_and_mirror_refs_are_added(repo):
    commits = history(repo)
    repo.git("checkout", "-q", "-b", "work", commits[0])
    repo.write("value.txt", "staged\n")
    repo.git("add", "value.txt")
    repo.write("value.txt", "unstaged\n")
    before = files_of(repo.path)
    repo.sim(*commits)
    after = files_of(repo.path)
    assert {path: after[path] for path in before} == before
    added = [path.relative_to(repo.path).as_posix() for path in after.keys() - before.keys()]
    assert all(path.startswith((".git/objects/", ".git/refs/pins/")) for path in added)


@pytest.mark.parametrize("options", [["--bare"], ["--filter=blob:none"], ["--depth=2"]])
def test_other_kinds_of_clone_give_the_same_commit(repo, tmp_path, options):
    commits = history(repo)
    for index, commit in enumerate(commits):
        repo.git("branch", f"branch{index}", commit)
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = tmp_path / "clone"
    command = ["git", "clone", "-qn", "--no-single-branch", *options, repo.path.as_uri(), clone]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    assert repo.sim(*commits, options=["--repo", clone]) == repo.sim(*commits)


def test_linked_work_tree_and_subfolder(repo, tmp_path):
    commits = history(repo)
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "linked", commits[0])
    os.mkdir(folder := tmp_path / "linked" / "folder")
    assert repo.sim(*commits, options=["--repo", folder]) == repo.sim(*commits)


def test_sha256_repository(new_repo):
    repo = new_repo("modern", "--object-format=sha256")
    assert repo.sim(*history(repo))["outcomes"] == ["additive", "conflict"]
