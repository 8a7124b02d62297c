"""The fields of TensorBoard's protocol buffers that are read here, by their numbers."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, struct_pb2

# Each field is "name number type". A type that ends in * is repeated.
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


def _pool() -> Any:
    """A pool of our own, which cannot clash with TensorBoard's or TensorFlow's in this process."""
    Field: Any = descriptor_pb2.FieldDescriptorProto
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(struct_pb2.DESCRIPTOR.serialized_pb)
    file = descriptor_pb2.FileDescriptorProto(
        name="events", dependency=[struct_pb2.DESCRIPTOR.name]
    )
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for name, number, kind in map(str.split, fields.split(",")):
            label = Field.LABEL_REPEATED if kind.endswith("*") else Field.LABEL_OPTIONAL
            field = described.field.add(name=name, number=int(number), label=label)
            if (kind := kind.rstrip("*")).islower():
                field.type = getattr(Field, f"TYPE_{kind.upper()}")
            else:
                field.type, field.type_name = Field.TYPE_MESSAGE, f".{kind}"
    pool.Add(file)
    return pool


_POOL = _pool()
Event: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Event"))
Hparams: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Hparams"))
