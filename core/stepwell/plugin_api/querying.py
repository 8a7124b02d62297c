"""For plugins that run SQL elsewhere: the rules as tables, and the output of `stepwell query`."""

from stepwell.cli.query import Rows, prints_rows
from stepwell.reading.query import distinct
from stepwell.reading.rule_tables import Assigned, Share, assigned_values, json_text, shares_of

__all__ = [
    "Assigned",
    "Rows",
    "Share",
    "assigned_values",
    "distinct",
    "json_text",
    "prints_rows",
    "shares_of",
]
