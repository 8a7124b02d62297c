"""The SQL of the views, which DuckDB and Spark both run.

Who hides, replaces and inherits what is in the tables that `plugin_api.querying` works out.
No view joins values with values, and every window is within one key, so that a filter on `key`
reaches the files.
"""

# It is grouped so that an engine can leave the join out when no name is asked for.
_NAMED = """LEFT JOIN (SELECT project, run_id, max(run_name) AS run_name FROM runs GROUP BY 1, 2) n
    USING (project, run_id)"""
_WRITER = """CASE WHEN length(log_id) = 29 AND substr(log_id, 17, 1) = '-'
    THEN substr(log_id, 1, 16) ELSE '' END"""

# The values of resumed runs and of forks' ancestors, once for each run that shows them.
_RESOLVED = f"""
WITH visible AS (
    SELECT m.project, s.run_id, m.run_id AS logged_by, m.key, m.step, m.timestamp, m.log_id,
        m.value, m.json, m.writer, s.depth, s.attempt, s.clock_shift, s.last_step, s.replaced_by,
        s.evaluated_by
    FROM (SELECT *, {_WRITER} AS writer FROM _ruled_metrics) m
    LEFT JOIN (SELECT DISTINCT project, logged_by, writer FROM _shares) w
        ON w.project = m.project AND w.logged_by = m.run_id AND w.writer = m.writer
    JOIN _shares s
        ON s.project = m.project AND s.logged_by = m.run_id AND s.writer = coalesce(w.writer, '')
        AND coalesce(unix_micros(m.timestamp), 0) >= s.since
        AND coalesce(unix_micros(m.timestamp), 0) < s.until
        AND m.step < s.hidden_from
), ranged AS (
    SELECT *, min(step) OVER own AS lowest, max(step) OVER own AS highest FROM visible
    WINDOW own AS (PARTITION BY project, run_id, key, depth, attempt)
), rivalled AS (
    SELECT *, array_agg(attempt) OVER same AS present,
        array_agg(CASE WHEN lowest < highest THEN attempt END) OVER same AS present_with_more
    FROM ranged WINDOW same AS (PARTITION BY project, run_id, key, depth, step)
)
SELECT project, run_id, logged_by, key, step, timestamp, log_id, value, json, writer, depth,
    clock_shift
FROM rivalled
WHERE step <= last_step AND NOT arrays_overlap(present, replaced_by) AND NOT arrays_overlap(
    CASE WHEN step = highest THEN present_with_more ELSE present END, evaluated_by)"""

_SHOWN = f"""
SELECT project, run_id, run_id AS logged_by, key, step, timestamp, log_id, value, json,
    {_WRITER} AS writer, 0 AS depth, 0 AS clock_shift
FROM _plain_metrics
UNION ALL SELECT * FROM _resolved"""

_CURVES = f"""
SELECT project, run_id, run_name, key, step, timestamp, value, json, log_id, logged_by
FROM _shown {_NAMED}"""

# One writer's values go by their sequence, and writers by the run's clock. Rows that another
# program logged have no writer, and go by their times.
_LAST_VALUES = f"""
WITH of_writers AS (
    SELECT project, run_id, key, depth, writer,
        max(unix_micros(timestamp) + clock_shift) AS clock,
        max_by(
            struct(step, value, json, log_id, clock_shift, timestamp),
            CASE WHEN writer = '' THEN unix_micros(timestamp)
                ELSE try_cast(substr(log_id, 18) AS BIGINT) END
        ) AS last
    FROM _shown GROUP BY project, run_id, key, depth, writer
), candidates AS (
    SELECT project, run_id, key, last.step, last.value, last.json, writer,
        CASE WHEN writer = '' THEN '' ELSE last.log_id END AS log_id,
        unix_micros(last.timestamp) + last.clock_shift AS clock, false AS assigned
    FROM (
        SELECT *, row_number() OVER (
            PARTITION BY project, run_id, key ORDER BY depth DESC, clock DESC, writer DESC
        ) AS place FROM of_writers
    ) ordered WHERE place = 1
    UNION ALL
    SELECT project, run_id, key, NULL, value, json, substr(log_id, 1, 16), log_id, clock, true
    FROM _assigned
), judged AS (
    SELECT *, min(writer) OVER pair = max(writer) OVER pair AND writer != '' AS same_writer
    FROM candidates WINDOW pair AS (PARTITION BY project, run_id, key)
), latest AS (
    SELECT *, row_number() OVER (
        PARTITION BY project, run_id, key
        ORDER BY CASE WHEN same_writer THEN 0 ELSE clock END DESC, log_id DESC, assigned DESC
    ) AS place FROM judged
)
SELECT project, run_id, run_name, key, step, value, json FROM latest {_NAMED} WHERE place = 1"""

RESOLVING = {
    "_resolved": _RESOLVED,
    "_shown": _SHOWN,
    "curves": _CURVES,
    "last_values": _LAST_VALUES,
}


def with_current_names(source: str, columns: list[str]) -> str:
    """Give the view of a stored table. Its files have the name that a run had at the time."""
    own = ", ".join(f"m.{column}" for column in columns if column != "run_name")
    return f"SELECT project, run_id, n.run_name, {own} FROM {source} m {_NAMED}"
