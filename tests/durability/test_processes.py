"""Children neither repeat, end nor hold open their parent's run, and their own rows are kept."""

import os
import signal
from collections import Counter

import pytest

import stepwell
from tests.programs import python, sql, start, stored_rows


def values(folder):
    stepwell.Project("p")
    return Counter(item for _, row in stored_rows(folder / "p.db") for item in row.items())


def test_forking_while_other_threads_log(folder):
    done = python("""
        import os, sys, threading, time, stepwell
        run, stop, counts = stepwell.init("p", "r"), threading.Event(), [0, 0]
        def train(thread):
            while not stop.is_set():
                run.log({f"thread{thread}": counts[thread]})
                counts[thread] += 1
                if counts[thread] % 20 == 0:
                    time.sleep(0.001)
        threads = [threading.Thread(target=train, args=[n]) for n in range(2)]
        [thread.start() for thread in threads]
        for child in range(21):
            if (pid := os.fork()) == 0:
                if child < 20:
                    stepwell.log({"child": child})
                if child % 3 == 0:
                    stepwell.finish()
                sys.exit(0) if child % 2 else os._exit(0)
            assert os.waitpid(pid, 0)[1] == 0
        run.flush()
        assert stepwell.Project("p").run("r").status == "running"
        stop.set()
        [thread.join() for thread in threads]
        print(*counts)
    """)
    counts = dict(zip(("thread0", "thread1"), map(int, done.stdout.split()), strict=True), child=20)
    assert values(folder) == {(key, i): 1 for key, count in counts.items() for i in range(count)}
    assert [run.status for run in stepwell.Project("p").runs()] == ["finished"]


def test_a_child_that_outlives_its_parent_does_not_keep_the_run_alive(folder):
    parent = start("""
        import os, signal, sys, stepwell
        run = stepwell.init("p", "r", capture_console=False)
        run.log({"parent": 1})
        if os.fork():
            os.kill(os.getpid(), signal.SIGKILL)
        print(flush=True)
        sys.stdin.readline()
        run.log({"orphan": 1})
    """)
    parent.stdout.readline()
    assert parent.wait() == -signal.SIGKILL
    assert stepwell.Project("p").run("r").status == "crashed"
    assert os.listdir(folder / "journals" / "p") == []
    parent.communicate("\n")
    assert values(folder) == {("parent", 1): 1, ("orphan", 1): 1}
    assert stepwell.Project("p").run("r").status == "crashed"


def test_a_child_forked_with_the_database_open_only_journals(folder):
    python("""
        import os, stepwell
        run = stepwell.init("p", "r")
        run.flush()
        with stepwell.Project("p").query_rows("SELECT 1"):
            if (pid := os.fork()) == 0:
                run.log({"child": 1})
                os._exit(int(run.flush()))
        assert os.waitpid(pid, 0)[1] == 0
    """)
    assert values(folder) == {("child", 1): 1}


def test_data_loader_workers_under_fork_and_spawn(folder):
    python("""
        import torch, stepwell
        class Data(torch.utils.data.Dataset):
            def __init__(self, run, method):
                self.run, self.method = run, method
            def __len__(self):
                return 8
            def __getitem__(self, index):
                self.run.log({self.method: index})
                return index
        if __name__ == "__main__":
            run = stepwell.init("p", "r")
            for method in ("fork", "spawn"):
                options = {"num_workers": 2, "multiprocessing_context": method}
                for index in torch.utils.data.DataLoader(Data(run, method), **options):
                    run.log({f"after {method}": index})
    """)
    assert len(stored_rows(folder / "p.db")) == 32  # workers that end in order commit their own
    keys = ("fork", "spawn", "after fork", "after spawn")
    assert values(folder) == {(key, index): 1 for key in keys for index in range(8)}
    [run] = stepwell.Project("p").runs()
    assert (run.status, len(run.attempts)) == ("finished", 1)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pool_workers_with_their_own_runs_terminated_with_the_pool(folder, method):
    python(f"""
        import multiprocessing, time, stepwell
        def trial(name, ready):
            run = stepwell.init("p", name)
            for index in range(100):
                stepwell.log({{name: index}})
            if name == "done":
                run.finish()
            ready.put(name)
            time.sleep(99)
        if __name__ == "__main__":
            stepwell.init("p", "parent")
            context = multiprocessing.get_context("{method}")
            with context.Manager() as manager, context.Pool(2) as pool:
                ready = manager.Queue()
                pool.starmap_async(trial, [("done", ready), ("cut", ready)])
                ready.get(), ready.get()
    """)
    assert values(folder) == {(name, i): 1 for name in ("done", "cut") for i in range(100)}
    statuses = {run.name: run.status for run in stepwell.Project("p").runs()}
    assert statuses == {"parent": "finished", "done": "finished", "cut": "crashed"}


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_process_that_returns_or_raises_ends_its_run(folder, method):
    python(f"""
        import multiprocessing, stepwell
        def work(divisor):
            stepwell.init("p", str(divisor)).log({{"x": 1}})
            1 / divisor
        if __name__ == "__main__":
            for divisor in (1, 0):
                child = multiprocessing.get_context("{method}").Process(target=work, args=[divisor])
                child.start()
                child.join()
    """)
    query = "SELECT status FROM stepwell_attempts ORDER BY started_at"
    assert sql(folder / "p.db", query) == [("finished",), ("failed",)]
    assert len(stored_rows(folder / "p.db")) == 2
