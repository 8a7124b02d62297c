"""What a run knows of its earlier attempts, and what it stores of its last moments."""

import stepwell


def test_a_resumed_runs_summary_follows_what_was_declared():
    with stepwell.init("p", "r") as run:
        run.define_metric("acc", summary="max")
        run.log({"acc": 0.9})
    with stepwell.init("p", "r", resume="must") as run:
        run.log({"acc": 0.5})
        assert run.summary["acc"] == 0.9


def test_what_the_last_hooks_record_is_stored_when_finish_returns():
    class Reviewer:
        @stepwell.hookimpl
        def stepwell_run_finished(self, run):
            run.update_section("review", {"status": str(run.status)})

    with stepwell.init("p", "r", plugins=[Reviewer()]) as run:
        run.log({"loss": 1})
    assert stepwell.Project("p").section("review", "r") == {"status": "finished"}
