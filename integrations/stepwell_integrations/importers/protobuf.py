"""Makes protocol buffer classes from a short list of the fields that are read."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, struct_pb2


def message_classes(messages: Mapping[str, str], syntax: str = "proto2") -> dict[str, Any]:
    """Make a class for each message. A field is "name number type", with a * if it is repeated.

    They have a pool of their own, so they cannot clash with the writer's classes in this process.
    """
    Field: Any = descriptor_pb2.FieldDescriptorProto
    pool: Any = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(struct_pb2.DESCRIPTOR.serialized_pb)
    file = descriptor_pb2.FileDescriptorProto(
        name="messages", dependency=[struct_pb2.DESCRIPTOR.name], syntax=syntax
    )
    for message, fields in messages.items():
        described = file.message_type.add(name=message)
        for name, number, kind in map(str.split, fields.split(",")):
            label = Field.LABEL_REPEATED if kind.endswith("*") else Field.LABEL_OPTIONAL
            field = described.field.add(name=name, number=int(number), label=label)
            if (kind := kind.rstrip("*")).islower():
                field.type = getattr(Field, f"TYPE_{kind.upper()}")
            else:
                field.type, field.type_name = Field.TYPE_MESSAGE, f".{kind}"
    pool.Add(file)
    factory: Any = message_factory  # which has GetMessageClass from protobuf 4.22
    make = getattr(factory, "GetMessageClass", None) or factory.MessageFactory(pool).GetPrototype
    return {name: make(pool.FindMessageTypeByName(name)) for name in messages}
