import pandas as pd

import stepwell
from stepwell.testing import RecordingPlugin, plugin_run


def logged(values, *plugins):
    seen = RecordingPlugin()
    with plugin_run(seen, *plugins) as run:
        run.log(values)
    return seen.rows[0].metrics


def table(rows):
    return {"_type": "trackio.table", "_value": rows}


def test_pandas_objects_keep_their_labels():
    scores = pd.DataFrame({"f1": [0.5, 1.0]}, index=pd.Index(["cat", "dog"], name="label"))
    values = {
        "f1": scores["f1"],
        "labelled": scores,
        "plain": pd.DataFrame({"n": [1, None]}, dtype="Int64"),
        "repeated": pd.Series([1, 2], index=["a", "a"]),
        "missing": [pd.NA, pd.NaT],
    }
    assert logged({"f1": scores["f1"]}) == {"f1": {"cat": 0.5, "dog": 1.0}}
    assert logged(values) == {
        "f1": {"cat": 0.5, "dog": 1.0},
        "labelled": table([{"label": "cat", "f1": 0.5}, {"label": "dog", "f1": 1.0}]),
        "plain": table([{"n": 1}, {"n": None}]),
        "repeated": [1, 2],
        "missing": [None, None],
    }


def test_an_encoder_covers_subclasses_and_its_failure_costs_one_value(capsys):
    class Meter:
        value = 3

    class Fine(Meter):
        pass

    class Encoders:
        @stepwell.hookimpl
        def stepwell_encoders(self):
            return {Meter: lambda meter: meter.value, complex: lambda number: 1 / 0}

    assert logged({"a": Fine(), "b": 1j, "c": 1}, Encoders) == {"a": 3, "c": 1}
    assert "'b'" in capsys.readouterr().err
