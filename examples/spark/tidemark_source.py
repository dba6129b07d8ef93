"""A PySpark 4 data source that reads a collection's source live, with a partition for each of its batches.

    spark.dataSource.register(TidemarkSource)
    spark.read.format("tidemark").option("url", "http://127.0.0.1:7420").load("orders")

The driver and the executors take the token from TIDEMARK_TOKEN.
"""
import contextlib
import datetime
import decimal
import json
import os
import re
import urllib.request
from typing import Any, Callable, Generator, Iterator

from pyspark.sql import types  # type: ignore[import]
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition  # type: ignore[import]


class Number(str):
    """The text of a JSON number, so that no digit is lost."""


def spell(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{spell(name)}:{spell(member)}" for name, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(spell, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)


# By PostgreSQL's name. Any other is a string, as is a numeric whose precision is not declared.
TYPES = {"smallint": types.ShortType, "integer": types.IntegerType, "bigint": types.LongType, "real": types.FloatType,
         "double precision": types.DoubleType, "boolean": types.BooleanType, "bytea": types.BinaryType,
         "date": types.DateType, "timestamp with time zone": types.TimestampType,
         "timestamp without time zone": types.TimestampNTZType}

# By Spark's.
PARSERS: dict[str, Callable[[Any], Any]] = {
    "short": int, "integer": int, "long": int, "float": float, "double": float, "decimal": decimal.Decimal,
    "boolean": bool, "binary": lambda text: bytes.fromhex(text[2:]), "date": datetime.date.fromisoformat,
    "timestamp": datetime.datetime.fromisoformat, "timestamp_ntz": datetime.datetime.fromisoformat,
    "string": lambda value: str(value) if isinstance(value, str) else spell(value)}


def spark_type(name: str) -> Any:
    if (digits := re.fullmatch(r"numeric\((\d+),(\d+)\)", name)) and int(digits[1]) <= 38:
        return types.DecimalType(int(digits[1]), int(digits[2]))
    return TYPES.get(re.sub(r"\(\d+\)", "", name), types.StringType)()


def call(options: dict[str, str], method: str, **params: Any) -> Generator[dict[str, Any], None, None]:
    """Yields the answer's messages. Raises unless the last is a result."""
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"collection": options["path"], **params}}
    request = urllib.request.Request(options.get("url", "http://127.0.0.1:7420") + "/rpc", json.dumps(body).encode(),
                                     {"Authorization": f"Bearer {os.environ['TIDEMARK_TOKEN']}"})
    message: dict[str, Any] = {}
    with urllib.request.urlopen(request, timeout=60) as lines:
        for line in filter(bytes.strip, lines):
            yield (message := json.loads(line, parse_float=Number))
    if "result" not in message:
        raise OSError(message.get("error", {}).get("message", "the answer was cut off"))


class TidemarkReader(DataSourceReader):  # type: ignore[misc]
    def __init__(self, options: dict[str, str], schema: Any) -> None:
        self.options, self.fields = options, [(field.name, field.dataType.typeName()) for field in schema]

    def partitions(self) -> list[Any]:
        *_, response = call(self.options, "query.plan")
        return [InputPartition(batch) for batch in response["result"]["batches"]]

    def read(self, partition: Any) -> Iterator[tuple[Any, ...]]:
        for message in call(self.options, "query.fetch", batch=partition.value) if partition else ():
            if (row := message.get("row")) is not None:
                yield tuple(None if row.get(name) is None else PARSERS[kind](row[name]) for name, kind in self.fields)


class TidemarkSource(DataSource):  # type: ignore[misc]
    @classmethod
    def name(cls) -> str:
        return "tidemark"

    def schema(self) -> Any:
        """A source that has no types of its own is read once to find them, unless the caller gives a schema."""
        with contextlib.closing(call(dict(self.options), "query.fetch", typed=True)) as messages:
            columns = next(message["columns"] for message in messages if "columns" in message)
        return types.StructType([types.StructField(column["name"], spark_type(column["type"])) for column in columns])

    def reader(self, schema: Any) -> TidemarkReader:
        return TidemarkReader(dict(self.options), schema)
