"""A Kafka broker for reading from, whose topics a test can compact, enlarge and make anew, and which can hang.

librdkafka's mock cluster can do none of that. This one answers the oldest version of each request that serves.
"""
import base64
import contextlib
import dataclasses
import hashlib
import hmac
import io
import json
import os
import socketserver
import struct
import threading
import time

from tests.harness.kafka import (API_VERSIONS, METADATA, PRODUCE, SASL_AUTHENTICATE, SASL_HANDSHAKE, crc32c, receive,
                                 sized)

FETCH, LIST_OFFSETS, INIT_PRODUCER_ID, DESCRIBE_CONFIGS = 1, 2, 22, 32
OUT_OF_RANGE, UNKNOWN_TOPIC, NOT_AUTHORIZED, UNSUPPORTED_VERSION, LOGIN_FAILED = 1, 3, 29, 35, 58
VERSIONS = {PRODUCE: (3, 3), FETCH: (4, 4), LIST_OFFSETS: (1, 2), METADATA: (10, 10), SASL_HANDSHAKE: (0, 1),
            API_VERSIONS: (0, 0), INIT_PRODUCER_ID: (0, 0), DESCRIBE_CONFIGS: (0, 0), SASL_AUTHENTICATE: (0, 0)}
NO_TAGS = b"\0"


def pack(layout, *values):
    return struct.pack(">" + layout, *values)


def text(value):
    return sized(value.encode(), ">h")


def array(items):
    return pack("i", len(items)) + b"".join(items)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def compact_text(value):
    return varint(len(value) + 1) + value.encode()


def compact_array(items):
    return varint(len(items) + 1) + b"".join(items)


def encode_batch(offset, key, value, time_ms):
    """A record batch of one message. Its lengths are zigzag varints, in which 1 stands for null."""
    parts = [b"\1" if part is None else varint(2 * len(part)) + part for part in (key, value)]
    record = bytes(3) + b"".join(parts) + b"\0"
    checked = pack("hiqqqhii", 0, 0, time_ms, time_ms, -1, -1, -1, 1) + varint(2 * len(record)) + record
    return pack("q", offset) + sized(pack("ibI", 0, 2, crc32c(checked)) + checked)


class Request(io.BytesIO):
    def take(self, layout):
        values = struct.unpack(">" + layout, self.read(struct.calcsize(">" + layout)))
        return values if len(values) > 1 else values[0]

    def text(self):
        return self.read(max(self.take("h"), 0)).decode()

    def partitions(self, layout):
        """The topics and partitions that end a request, as [(topic, [fields of each partition])]."""
        return [(self.text(), [self.take(layout) for _ in range(self.take("i"))]) for _ in range(self.take("i"))]


@dataclasses.dataclass
class Partition:
    messages: dict = dataclasses.field(default_factory=dict)  # {offset: (key, value, time)}
    low: int = 0
    high: int = 0


class Topic:
    def __init__(self, partitions, has_id, config):
        self.partitions = [Partition() for _ in range(partitions)]
        self.id = os.urandom(16) if has_id else bytes(16)
        self.config = config

    def send(self, value, key=None, partition=0, time_ms=None):
        log = self.partitions[partition]
        log.messages[log.high] = (key and str(key).encode(), value and json.dumps(value).encode(),
                                  time_ms or time.time_ns() // 10 ** 6)
        log.high += 1

    def add_partition(self):
        self.partitions.append(Partition())

    def compact(self):
        """Leaves the last message of each key, unless that is a tombstone."""
        for log in self.partitions:
            last = {key: offset for offset, (key, _, _) in log.messages.items()}
            log.messages = {offset: message for offset, message in log.messages.items()
                            if last[message[0]] == offset and message[1]}

    def expire(self, before):
        log = self.partitions[0]
        log.low = before
        log.messages = {offset: message for offset, message in log.messages.items() if offset >= before}


class ScramLogin:
    """The server's side of RFC 5802. Like Kafka 4, it wants its nonce back exactly as it has sent it."""

    def __init__(self, mechanism, user, password):
        self.hash = mechanism.removeprefix("SCRAM-").replace("-", "").lower()
        self.user, self.password, self.transcript, self.nonce, self.is_done = user, password, None, None, False
        self.salt = os.urandom(16)

    def answer(self, message):
        """Returns the server's next message, or None to refuse."""
        if not self.transcript:
            first = message.removeprefix("n,,")
            fields = dict(field.split("=", 1) for field in first.split(","))
            self.nonce = fields["r"] + os.urandom(8).hex()
            challenge = f"r={self.nonce},s={base64.b64encode(self.salt).decode()},i=4096"
            self.transcript = f"{first},{challenge}"
            return challenge if fields["n"] == self.user else None

        final, proof = message.split(",p=")
        signed = f"{self.transcript},{final}".encode()
        salted = hashlib.pbkdf2_hmac(self.hash, self.password.encode(), self.salt, 4096)
        client_key, server_key = (hmac.digest(salted, name, self.hash) for name in (b"Client Key", b"Server Key"))
        signature = hmac.digest(hashlib.new(self.hash, client_key).digest(), signed, self.hash)
        expected = bytes(a ^ b for a, b in zip(client_key, signature))
        self.is_done = final == f"c=biws,r={self.nonce}" and base64.b64decode(proof) == expected
        return "v=" + base64.b64encode(hmac.digest(server_key, signed, self.hash)).decode() if self.is_done else None


class Broker(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"127.0.0.1:{self.server_address[1]}"
        self.topics = {}
        self.login = None  # a user and a password, to ask for SCRAM
        self.ignored = set()  # the kinds of request that get no answer
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def create(self, name="events", partitions=1, has_id=True, config=(("cleanup.policy", "delete"),)):
        """Makes a topic, in place of any with its name. With no `config`, the user may not see that."""
        self.topics[name] = Topic(partitions, has_id, config and dict(config))
        return self.topics[name]

    def finish_request(self, link, _):
        answers = {METADATA: self.describe_topics, LIST_OFFSETS: self.list_offsets, FETCH: self.fetch,
                   DESCRIBE_CONFIGS: self.describe_configs, INIT_PRODUCER_ID: lambda _: pack("ihqh", 0, 0, 1, 0)}
        with contextlib.suppress(OSError), link.makefile("rb") as stream:
            login = None
            while data := receive(stream):
                request = Request(data)
                kind, version, number = request.take("hhi")
                request.text()
                if kind in self.ignored:
                    continue

                if kind == API_VERSIONS:
                    answer = pack("h", UNSUPPORTED_VERSION if version else 0) \
                        + array([pack("hhh", known, *versions) for known, versions in VERSIONS.items()])
                elif kind == SASL_HANDSHAKE:
                    login = ScramLogin(request.text(), *self.login)
                    answer = pack("hi", 0, 0)
                elif kind == SASL_AUTHENTICATE:
                    reply = login.answer(request.read(request.take("i")).decode())
                    answer = pack("h", 0 if reply else LOGIN_FAILED) + text("bad login") + sized((reply or "").encode())
                elif kind in answers and (not self.login or login and login.is_done):
                    answer = answers[kind](request)
                else:
                    return
                link.sendall(sized(pack("i", number) + answer))

    def describe_topics(self, request):
        request.read(len(NO_TAGS))
        count = request.take("B") - 1
        names = list(self.topics) if count < 0 else []
        for _ in range(count):
            request.read(16)
            names.append(request.read(request.take("B") - 1).decode())
            request.read(len(NO_TAGS))

        def describe(name):
            topic = self.topics.get(name) or Topic(0, False, None)
            this_broker = compact_array([pack("i", 1)])
            partitions = [pack("hiii", 0, number, 1, -1) + 2 * this_broker + compact_array([]) + NO_TAGS
                          for number in range(len(topic.partitions))]
            return pack("h", 0 if partitions else UNKNOWN_TOPIC) + compact_text(name) + topic.id + pack("?", False) \
                + compact_array(partitions) + pack("i", 0) + NO_TAGS

        broker = pack("i", 1) + compact_text("127.0.0.1") + pack("i", self.server_address[1]) + varint(0) + NO_TAGS
        return NO_TAGS + pack("i", 0) + compact_array([broker]) + compact_text("cluster") + pack("i", 1) \
            + compact_array([describe(name) for name in names]) + pack("i", 0) + NO_TAGS

    def answer_partitions(self, asked, answer):
        def answer_topic(name, partitions):
            logs = self.topics[name].partitions
            return text(name) + array([pack("i", number) + answer(logs[number], offset)
                                       for number, offset, *_ in partitions])

        return pack("i", 0) + array([answer_topic(*topic) for topic in asked])

    def list_offsets(self, request):
        request.take("ib")
        return self.answer_partitions(request.partitions("iq"),
                                      lambda log, which: pack("hqq", 0, -1, log.high if which == -1 else log.low))

    def fetch(self, request):
        def answer(log, start):
            batches = [encode_batch(offset, *message) for offset, message in list(log.messages.items())
                       if offset >= start]
            # Kafka keeps the header of the last batch, so that a reader gets past a hole at the end.
            if start < log.high and log.high - 1 not in log.messages:
                checked = pack("hiqqqhii", 0, 0, 0, 0, -1, -1, -1, 0)
                batches.append(pack("q", log.high - 1) + sized(pack("ibI", 0, 2, crc32c(checked)) + checked))
            if not batches:
                time.sleep(wait_ms / 1000)
            error = 0 if log.low <= start <= log.high else OUT_OF_RANGE
            return pack("hqqi", error, log.high, log.high, 0) + sized(b"".join(batches))

        _, wait_ms, *_ = request.take("iiiib")
        return self.answer_partitions(request.partitions("iqi"), answer)

    def describe_configs(self, request):
        _, kind = request.take("ib")
        name = request.text()
        config = self.topics[name].config
        entries = [text(setting) + text(value) + bytes(3) for setting, value in (config or {}).items()]
        error = 0 if config else NOT_AUTHORIZED
        return pack("i", 0) + array([pack("hhb", error, -1, kind) + text(name) + array(entries)])

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
