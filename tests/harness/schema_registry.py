"""The two routes of a schema registry that a reader needs, and messages that Apache's own library writes for it."""
import io
import json
import struct

import avro.io
import avro.name
import avro.schema

from tests.harness.api import reply


def framed(schema_id, content):
    return struct.pack(">bI", 0, schema_id) + content


def without_logical_types(schema):
    if isinstance(schema, list):
        return [without_logical_types(part) for part in schema]
    if isinstance(schema, dict):
        return {name: without_logical_types(part) for name, part in schema.items() if name != "logicalType"}
    return schema


class SchemaRegistry:
    def __init__(self, api):
        """Answers through `api`, which is a tests.harness.api.Api."""
        self.answers = {}
        api.serve(self.answer)

    def answer(self, request):
        if request.path in self.answers:
            return self.answers[request.path]
        return reply({"error_code": 40403 if request.path.startswith("/schemas/ids/") else 404}, status=404)

    def add(self, schema, **members):
        """Returns the schema's id."""
        schema_id = len(self.answers) + 1
        self.answers[f"/schemas/ids/{schema_id}"] = {"schema": json.dumps(schema), **members}
        return schema_id

    def avro_writer(self, schema, references=(), is_raw=False):
        """Returns a function from a value to its message. With `is_raw`, values are given as they are written, such as
        a date as its number, which reaches beyond what Python's types hold."""
        names, listed = avro.name.Names(), []
        for referred in references:
            subject = f"shared/{referred['name']}"
            self.answers[f"/subjects/shared%2F{referred['name']}/versions/1"] = \
                {"schema": json.dumps(referred), "references": list(listed)}
            listed.append({"name": referred["name"], "subject": subject, "version": 1})
            avro.schema.make_avsc_object(referred, names)

        schema_id = self.add(schema, references=listed[-1:])
        writer = avro.io.DatumWriter(
            avro.schema.make_avsc_object(without_logical_types(schema) if is_raw else schema, names))

        def write(value):
            content = io.BytesIO()
            writer.write(value, avro.io.BinaryEncoder(content))
            return framed(schema_id, content.getvalue())
        return write
