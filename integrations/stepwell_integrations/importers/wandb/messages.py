"""The fields of W&B's records that are read here, by their numbers."""

from stepwell_integrations.importers.protobuf import message_classes

_MESSAGES = {
    "Record": """row 2 Row, summary 3 Changes, line 4 Output, config 5 Changes, sample 7 Sample,
        artifact 8 Artifact, alert 10 Alert, definition 12 Definition, output 13 Output, run 17 Run,
        exit 18 Exit, preempting 23 Nothing, machine 26 Machine, logged 27 Logged""",
    # A field that is declared single is merged over its repeats, so a row's items come as columns.
    "Row": "columns 1 Columns",
    "Columns": "keys 1 string*, paths 2 string*, json 16 string*",
    "ItemisedRecord": "row 2 ItemisedRow",
    "ItemisedRow": "items 1 Cell*, step 2 Step",
    # The typed values are declared repeated, so that a zero can be told from no value.
    "Cell": """key 1 string, path 2 string*, boolean 4 bool*, integer 5 sint64*, number 6 double*,
        text 7 string*, other 8 string, json 16 string""",
    "Step": "number 1 int64",
    "Changes": "set 1 Item*, removed 2 Item*",
    "Item": "key 1 string, path 2 string*, was_logged 3 bool, json 16 string",
    "Time": "seconds 1 int64, nanos 2 int32",
    "Sample": "time 2 Time, items 3 Item*",
    "Output": "is_stdout 1 bool, time 2 Time, text 3 string",
    "Logged": "text 1 string",
    "Run": """id 1 string, entity 2 string, project 3 string, config 4 Changes, group 6 string,
        job_type 7 string, name 8 string, notes 9 string, tags 10 string*, sweep 12 string,
        host 13 string, start 17 Time, git 21 Git, branch 23 Branch, resumes 24 bool""",
    "Git": "commit 2 string",
    "Branch": "run 1 string, step 2 double",
    "Machine": "platform 1 string, python 2 string, git 9 Git",
    "Exit": "code 1 int32, seconds 2 int32, milliseconds 4 int64",
    "Alert": "title 1 string, text 2 string, level 3 string",
    "Artifact": "type 4 string, name 5 string, manifest 12 Manifest",
    "Manifest": "entries 4 Entry*",
    "Entry": "path 1 string",
    "Definition": """key 1 string, glob 2 string, axis 4 string, summary 7 Summaries, goal 8 int32,
        control 9 Control, is_expanded 10 bool""",
    "Summaries": """min 1 bool, max 2 bool, mean 3 bool, best 4 bool, last 5 bool, none 6 bool,
        copy 7 bool, first 8 bool""",
    "Control": "overwrite 1 bool",
    "Nothing": "unused 1 bool",
}
_CLASSES = message_classes(_MESSAGES, "proto3")  # which refuses text that is not UTF-8
Record, ItemisedRecord = _CLASSES["Record"], _CLASSES["ItemisedRecord"]
