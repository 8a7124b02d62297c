"""The fields of TensorBoard's protocol buffers that are read here, by their numbers."""

from stepwell_integrations.importers.protobuf import message_classes

_MESSAGES = {
    "Event": """wall_time 1 double, step 2 int64, graph 4 bytes, summary 5 Summary,
        session 7 Session""",
    "Session": "status 1 int32",
    "Summary": "values 1 Value*",
    "Value": """tag 1 bytes, number 2 float, image 4 Image, histogram 5 Histogram, audio 6 Audio,
        tensor 8 Tensor, metadata 9 Metadata""",
    "Image": "encoded 4 bytes",
    "Audio": "encoded 4 bytes",
    "Histogram": "min 1 double, max 2 double, limits 6 double*, counts 7 double*",
    "Metadata": "plugin 1 Plugin",
    "Plugin": "name 1 bytes, content 2 bytes",
    "Tensor": """dtype 1 int32, content 4 bytes, floats 5 float*, doubles 6 double*, ints 7 int32*,
        strings 8 bytes*, longs 10 int64*, bools 11 bool*, halves 13 int32*""",
    "Hparams": "start 3 Start",
    "Start": "settings 1 Setting*",
    "Setting": "name 1 bytes, value 2 google.protobuf.Value",
}
_CLASSES = message_classes(_MESSAGES)
Event, Hparams = _CLASSES["Event"], _CLASSES["Hparams"]
