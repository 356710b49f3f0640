"""What holds for every command, most of it seen from outside the process."""

import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from typer.main import get_command

from foldin import __version__
from foldin.cli.app import build_app

COMMANDS = get_command(build_app()).commands
FOLDIN = [sys.executable, "-m", "foldin"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
MANUAL = Path(__file__).parents[2] / "docs" / "cli.md"


def imported_by(*arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *FOLDIN[1:], *arguments], **PIPES)
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def assert_parses(example):
    _, name, *arguments = shlex.split(example, comments=True)
    COMMANDS[name].make_context(name, arguments)


def test_version(foldin):
    assert foldin("--version").out == f"foldin {__version__}\n"


def test_no_arguments_give_the_help(foldin):
    assert all(name in foldin().out for name in ("demo", "recommend", "evaluate", "serve"))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_examples_that_parse(foldin, name):
    assert "Examples:" in foldin(name, "--help").out
    examples = re.findall(r"^\s*(foldin [^|>\n]*)", COMMANDS[name].help, re.MULTILINE)
    assert examples
    for example in examples:
        assert_parses(example)


def test_the_manual_has_every_command_and_its_examples_parse():
    text = MANUAL.read_text()
    assert [name for name in COMMANDS if f"`{name}" not in text] == []
    for example in re.findall(r"^foldin [^|>\n]*", text, re.MULTILINE):
        assert_parses(example)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("recomend", "Did you mean 'recommend'"),
        ("fit r.csv", "--output"),
        ("rate m ann", "ITEM"),
        ("rate m ann 1 5 6", "6"),
        ("rate m ann 1 five", "'five'"),
        ("rate m ann 1 5 --scale 1", "--scale"),
        ("recommend m ann -n few", "-n"),
        ("recommend m ann --fromat csv", "--format"),
        ("info m -x", "-x"),
        ("forget m --item 1 --item=2", "only once"),
        ("update m", "Say what to add"),
    ],
)
def test_a_mistake_is_one_line(foldin, arguments, cause):
    assert cause in foldin.refused(*arguments.split())


def test_help_imports_nothing_heavy():
    assert not imported_by("--help") & {"numpy", "numba", "polars", "scipy", "fastapi"}


def test_one_list_needs_no_frames(films):
    assert "polars" not in imported_by("recommend", films, "viewer1")


@pytest.mark.parametrize("command", ["export", "recommend viewer1", "recommend --all"])
def test_a_closed_pipe_ends_the_run_quietly(films, command):
    name, *rest = command.split()
    with subprocess.Popen([*FOLDIN, name, films, *rest], **PIPES) as process:
        process.stdout.close()
        assert re.sub("Compiling.*\n", "", process.stderr.read()) == ""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output_is_one_line(films):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*FOLDIN, "info", films], **PIPES | {"stdout": full})
    assert done.returncode == 1
    assert done.stderr.endswith("Error: No space left on device.\n")
    assert "Traceback" not in done.stderr


def test_ctrl_c_leaves_no_traceback_and_no_file(tmp_path):
    command = [*FOLDIN, "fit", "-", "-o", "m"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, **PIPES) as process:
        process.stdin.write("ann,1,5\n" * 50_000)  # more than a pipe holds, so it is being read
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode in (130, -signal.SIGINT)
    assert list(tmp_path.iterdir()) == []


def test_a_title_that_the_terminal_cannot_show_is_escaped(foldin, films, write):
    foldin("update", films, "--items", write("i.csv", "item,title\n1,Amélie 東京\n"))
    command = [*FOLDIN, "recommend", films, "ann", "--among", "1"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, **PIPES)
    assert r"Am\xe9lie \u6771\u4eac" in done.stdout


def test_compiling_is_said_once_and_bars_stay_off_a_pipe(tmp_path, write):
    command = [
        *FOLDIN,
        "fit",
        write("r.csv", "ann,1,5\nbo,2,3\n"),
        "-o",
        "m",
        "--model",
        "baseline",
    ]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "empty")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, check=True, **PIPES)
    assert done.stderr.count("Compiling") == 1
    assert "\x1b" not in done.stderr


def test_a_terminal_gets_a_progress_bar(films):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONIOENCODING": "utf-8"}
    shown = b""
    with subprocess.Popen([*FOLDIN, "refresh", films], stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := os.read(ours, 1 << 16):
                shown += more
    os.close(ours)
    assert "━" in shown.decode()
    assert "Refitted" in shown.decode().splitlines()[-1]
