import hashlib
import json
import logging
import os
import signal
import sys
import threading
from pathlib import Path

import pytest

import stepwell
from tests.failures.terminals import Terminal
from tests.failures.test_trouble import RUN
from tests.programs import cli, python, sql, start, wait
from tests.servers import serve

TOKEN = "hf_" + "aB3dE5gH7j" * 4


def console(run="r", **options):
    return stepwell.Project("p").console(run, **options)


def everything_in(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def test_the_last_output_before_a_kill_is_there_without_its_secrets(folder, monkeypatch):
    done = python(
        f"""
        import os, sys, stepwell
        stepwell.init("p", "r")
        os.environ["MY_API_KEY"] = "known only 2 me"
        print("first")
        for piece in "got known only 2 me\\n", "and {TOKEN}\\n", "url db://ada:hunter2@host/x\\n":
            for index in range(0, len(piece), 3):
                sys.stdout.write(piece[index : index + 3])
        for line in "-----BEGIN RSA PRIVATE KEY-----", "MIIEow", "-----END RSA PRIVATE KEY-----":
            print(line)
        print("api_key=\\x1b[32m'coloured1'\\x1b[0m", file=sys.stderr)
        print("Loading with {TOKEN[:20]}", end="", flush=True)
        os.kill(os.getpid(), 9)
        """,
        status=-signal.SIGKILL,
    )
    assert TOKEN in done.stdout
    assert console().splitlines() == [
        *("first", "got <redacted>", "and <redacted>", "url db://ada:<redacted>@host/x"),
        *("<redacted>", "api_key='<redacted>'", "Loading with "),
    ]
    stored = str(sql(folder / "p.db", "SELECT * FROM stepwell_records"))
    assert not any(part in stored for part in (TOKEN[:12], "hunter2", "only 2", "MIIE", "oured1"))


def test_streams_stay_as_they_were_and_earlier_handlers_are_heard(capsys):
    logger = logging.Logger("early")
    logger.addHandler(logging.StreamHandler(sys.stderr))
    stream, before = sys.stdout, dict(vars(sys.stdout))
    with stepwell.init("p", "r"):
        assert sys.stdout is stream
        assert sys.stdout.write("é\ttab\n") == 6
        logger.warning("careful")
        print("\x1b]0;title\x07<b>[red]\x1b[31mred\x1b[0m\x07\x9b", end="")
    print("later")
    assert vars(sys.stdout) == before
    assert "é\ttab\n\x1b]0;title" in capsys.readouterr().out
    assert console() == "é\ttab\ncareful\n<b>[red]red\\x07\\x9b\n"
    assert console(search="CARE") == "careful\n"
    assert console(last=1) == "<b>[red]red\\x07\\x9b\n"


def test_on_a_terminal_bars_collapse_and_the_debugger_works():
    Path("job.py").write_text(
        """if True:
        import sys, stepwell, tqdm
        from rich.progress import Progress
        stepwell.init("p", "r")
        print("tty", sys.stdout.isatty(), sys.stderr.isatty())
        for _ in tqdm.trange(5, desc="outer", mininterval=0):
            for _ in tqdm.trange(20, desc="inner", mininterval=0, leave=False):
                pass
        with Progress(auto_refresh=False) as bars:
            tasks = [bars.add_task(name, total=50) for name in ("one", "two", "three")]
            for step in range(50):
                for task in tasks:
                    bars.update(task, advance=1, refresh=True)
                if step == 25:
                    print("halfway")
        import pdb; pdb.set_trace()
        print("done")
        """
    )
    terminal = Terminal(sys.executable, "job.py")
    terminal.read_until(b"(Pdb)")
    terminal.type(b"p 6 * 7\nc\n")
    assert b"\x1b[38;" in terminal.read_until()
    assert terminal.process.wait() == 0
    lines = console().splitlines()
    assert lines[0] == "tty True True"
    assert len(lines) < 18, lines
    for name in ("outer", "one", "two", "three"):
        assert "100%" in [line for line in lines if line.startswith(name)][-1]
    assert lines.count("halfway") == 1
    assert lines[-2].endswith("42")
    assert lines[-1].endswith("done")


def test_a_live_bar_is_stored_once_and_a_follower_gets_each_line_once(folder):
    with stepwell.init("p", "r") as run:
        print("one")
        for share in range(300):
            sys.stderr.write(f"\r{share}/300")
            if share % 100 == 0:
                run.flush()
        run.flush()
        page = stepwell.Project("p").console_page("r")
        assert (page.lines, page.unfinished, page.is_live) == (["one"], ["299/300"], True)
        assert sql(folder / "p.db", "SELECT count(*) FROM stepwell_records") == [(2,)]
        sys.stderr.write("\n")
    page = stepwell.Project("p").console_page("r", after=page.after)
    assert (page.lines, page.unfinished, page.is_live) == (["299/300"], [], False)


def test_a_flood_keeps_its_start_and_end_here_and_on_a_server(folder, tmp_path, capsys):
    with (
        serve(tmp_path / "served") as server,
        stepwell.init("p", "r", server_url=server.url) as run,
    ):
        for number in range(9000):
            print(f"{number:06d}", "x" * 943)  # which counts for 1,001 characters
            if number % 2000 == 0:
                run.flush()
    lines = console().splitlines()
    assert "too long" in lines[1000]
    numbers = [int(line[:6]) for line in lines[:1000] + lines[1001:]]
    assert numbers == [*range(1000), *range(4996, 9000)]
    assert stepwell.Project("p", tmp_path / "served").console("r").splitlines() == lines


def test_a_line_without_end_is_kept_in_pieces(capsys):
    with stepwell.init("p", "r"):
        print("y" * 63_990, TOKEN[:20], end="")
        print(TOKEN[20:], "z" * 200_000)
    assert console().replace("\n", "") == f"{'y' * 63_990} <redacted> {'z' * 200_000}"


def test_forks_and_threads_print_to_their_own_runs():
    python(
        """
        import multiprocessing, stepwell
        with stepwell.init("p", "r"):
            print("parent")
            child = multiprocessing.get_context("fork").Process(target=print, args=["child"])
            child.start(), child.join()
            print("again")
        """
    )
    assert console() == "parent\nchild\nagain\n"
    both, turn = threading.Barrier(2), threading.Lock()

    def trial(name):
        with stepwell.init("p", name):
            both.wait()
            with turn:
                print("in", name)
            both.wait()

    threads = [threading.Thread(target=trial, args=[name]) for name in "ab"]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert (console("a"), console("b")) == ("in a\n", "in b\n")


def test_logs_follows_a_run_through_a_server_to_its_end(tmp_path):
    with serve(tmp_path / "served") as server:
        with stepwell.init("p", "r", dir=tmp_path / "served") as run:
            print("early")
            run.flush()
            arguments = ("logs", "-p", "p", "-r", "r", "--space", server.url)
            follower = start("from stepwell.cli import main; main()", *arguments, "--follow")
            assert follower.stdout.readline() == "early\n"
            print("late")
        assert wait(follower).stdout == "late\n"
        found = json.loads(cli(*arguments, "--search", "LATE", "--json").stdout)
        assert found["lines"] == ["late"]


def test_trackios_files_are_shown(folder):
    with stepwell.init("p", "r") as run:
        pass
    (home := folder / "media" / "p" / "r").mkdir(parents=True)
    name = f"console-20270101T000000-{hashlib.sha256(run.id.encode()).hexdigest()}"
    (home / f"{name}-0001.log").write_text("b\x1b[2J\n")
    (home / f"{name}-0000.log").write_text("a\n")
    page = stepwell.Project("p").console_page("r")
    assert page.lines == ["a", "b"]
    assert stepwell.Project("p").console_page("r", page.after).lines == []


@pytest.mark.parametrize(
    ("options", "disabled"), [("capture_console=False, save_code=False", ""), ("", "console,code")]
)
def test_both_can_be_turned_off(folder, monkeypatch, options, disabled):
    monkeypatch.setenv("STEPWELL_DISABLE_PLUGINS", disabled)
    python(f"import stepwell; stepwell.init('p', 'r', {options}); print('x')")
    assert sql(folder / "p.db", "SELECT * FROM stepwell_records") == []
    assert not (folder / "media").exists()


def test_a_notebook_is_heard_in_every_cell_once():
    python(
        """
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell.instance()
        for name in "rs":
            shell.run_cell(f"import stepwell; run = stepwell.init('p', '{name}'); print(1)")
            shell.run_cell("print(2)")
            shell.run_cell("print(3); run.finish()")
        """,
        env={**os.environ, "IPYTHONDIR": os.getcwd()},
    )
    assert (console("r"), console("s")) == ("1\n2\n3\n", "1\n2\n3\n")


def test_output_is_heard_after_a_redirection_around_init():
    python(
        """
        import contextlib, io, sys, stepwell
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            stepwell.init("p", "r")
        print("out")
        print("err", file=sys.stderr)
        """
    )
    assert console() == "out\nerr\n"


@pytest.mark.parametrize("prefix", [(), RUN])
def test_a_scripts_own_tee_is_heard_once(prefix):
    done = python(
        """
        import logging, sys, stepwell
        class Tee:
            def write(self, text):
                return sys.__stdout__.write(text)
            def flush(self):
                sys.__stdout__.flush()
        early = logging.Logger("early")
        early.addHandler(logging.StreamHandler(sys.stdout))
        sys.stdout, sys.stderr = Tee(), Tee()
        with stepwell.init("p", "r"):
            print("out")
            print("err", file=sys.stderr)
            early.warning("past the tee")
        """,
        prefix=prefix,
    )
    assert done.stdout.endswith("out\nerr\npast the tee\n")
    assert console() == "out\nerr\npast the tee\n"


def test_a_stream_that_leads_past_stepwell_run_is_heard_too():
    source = (
        "import io, sys, stepwell; sys.stdout = io.StringIO(); stepwell.init('p', 'r'); print(1)"
    )
    assert (python(source, prefix=RUN).stdout, console()) == ("", "1\n")


@pytest.mark.parametrize("prefix", [(), RUN])
def test_the_value_of_a_secret_option_is_redacted_wherever_it_appears(folder, prefix):
    source = """
        import subprocess, sys, stepwell
        stepwell.init("p", "r")
        print(sys.argv[1:])
        subprocess.run(["false", *sys.argv[1:]], check=True)
        """
    python(source, "--api-key", "made up 123", prefix=prefix, status=1)
    assert console().startswith("['--api-key', '<redacted>']")
    assert "'--api-key', '<redacted>']" in stepwell.Project("p").run("r").error
    assert b"made up 123" not in everything_in(folder)


def test_a_secret_setting_is_redacted_in_output(folder):
    source = """
        import stepwell
        config = {"judge": {"api_key": "made " + "up 123"}}
        stepwell.init("p", "r", config=config)
        print("Using", config["judge"]["api_key"])
        """
    python(source)
    assert console() == "Using <redacted>\n"
    assert b"made up 123" not in everything_in(folder)
