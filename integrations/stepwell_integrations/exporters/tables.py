"""The tables that an export holds, and the endings of their files' names."""

_ARTIFACT_TABLES = ("artifacts", "artifact_versions", "artifact_aliases", "run_artifact_links")
TRACKIO_SUFFIXES = {
    "system_metrics": "_system",
    **{table: f"_{table}" for table in ("configs", "traces", *_ARTIFACT_TABLES)},
}
# What Trackio leaves out or lacks. A row's `log_id` names its writer, and so its attempt.
_OWN_TABLES = ("runs", "attempts", "writers", "sections", "records")
_FURTHER_TABLES = ("alerts", *(f"stepwell_{table}" for table in _OWN_TABLES))
FORK_FROM = "_fork_from"  # beside a fork's metrics in CSV and JSON Lines: "RUN_ID?_step=N"
SUFFIXES = {"metrics": "", **TRACKIO_SUFFIXES, **{table: f"_{table}" for table in _FURTHER_TABLES}}
