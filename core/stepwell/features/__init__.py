"""What a run holds beside numbers, each kind of thing whole in one folder.

A feature's `records` module tells the kernel how its records are stored, sent and deleted.
"""

from stepwell.features.artifacts import records as artifacts_records
from stepwell.features.code import records as code_records
from stepwell.features.console import records as console_records
from stepwell.features.housekeeping import records as housekeeping_records
from stepwell.features.media import records as media_records
from stepwell.features.traces import records as traces_records
from stepwell.kernel.state.registry import register

# Media comes first, to see the files inside traces before those leave their rows.
_MODULES = (media_records, traces_records, artifacts_records, housekeeping_records)
for _module in (*_MODULES, console_records, code_records):
    register(_module.FEATURE)
