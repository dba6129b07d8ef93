"""librdkafka's mock cluster, which speaks the real protocol on loopback."""
import contextlib
import ctypes
import json
import socket
import socketserver
import ssl
import struct
import threading

import confluent_kafka

library = ctypes.CDLL("librdkafka.so.1")
for name in "rd_kafka_new", "rd_kafka_mock_cluster_new":
    getattr(library, name).restype = ctypes.c_void_p
library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p

PRODUCE, METADATA, SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 0, 3, 17, 18, 36


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def sized(data, size=">i"):
    return struct.pack(size, len(data)) + data


def receive(stream):
    return (size := stream.read(4)) and stream.read(*struct.unpack(">i", size))


class Kafka:
    def __init__(self, **topics):
        """Takes each topic's number of partitions."""
        self.client = ctypes.c_void_p(library.rd_kafka_new(0, None, None, 0))
        self.mock = ctypes.c_void_p(library.rd_kafka_mock_cluster_new(self.client, 1))
        self.url = library.rd_kafka_mock_cluster_bootstraps(self.mock).decode()
        self.address = "127.0.0.1", int(self.url.partition(":")[2])
        for topic, partitions in topics.items():
            library.rd_kafka_mock_topic_create(self.mock, topic.encode(), partitions, 1)
        self.producer = confluent_kafka.Producer({"bootstrap.servers": self.url, "linger.ms": 0})

    def send(self, *values, topic="events", partition=0, **options):
        for value in values:
            self.producer.produce(topic, json.dumps(value) if isinstance(value, dict) else value, partition=partition,
                                  **options)
        assert self.producer.flush(30) == 0

    def read(self, topic="events"):
        """Every message, in each partition's order."""
        consumer = confluent_kafka.Consumer({"bootstrap.servers": self.url, "group.id": "test",
                                             "enable.partition.eof": True})
        partitions = consumer.list_topics(topic).topics[topic].partitions
        consumer.assign([confluent_kafka.TopicPartition(topic, number, 0) for number in partitions])
        messages, ends = [], 0
        while ends < len(partitions):
            message = consumer.poll(30)
            ends += bool(message.error())
            messages += [] if message.error() else [message]
        consumer.close()
        return messages

    def send_marker(self, topic="events"):
        """What a broker writes when a transaction commits, and the mock does not."""
        record = bytes([32, 0, 0, 0, 8, 0, 0, 0, 1, 12, 0, 0, 0, 0, 0, 0, 0])
        checked = struct.pack(">hiqqqhii", 0x30, 0, 0, 0, -1, -1, -1, 1) + record
        batch = struct.pack(">q", 0) + sized(struct.pack(">ibI", 0, 2, crc32c(checked)) + checked)
        with socket.create_connection(self.address) as link:
            link.sendall(sized(struct.pack(">hhihhhii", PRODUCE, 3, 1, -1, -1, 1, 1000, 1)
                               + sized(topic.encode(), ">h") + struct.pack(">ii", 1, 0) + sized(batch)))
            receive(link.makefile("rb"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        del self.producer
        library.rd_kafka_mock_cluster_destroy(self.mock)
        library.rd_kafka_destroy(self.client)


class Guard(socketserver.ThreadingTCPServer):
    """Puts TLS and SASL's PLAIN, which the mock lacks, in front of it."""
    daemon_threads = True

    def __init__(self, kafka, certificate, key, login):
        super().__init__(("127.0.0.1", 0), None)
        self.kafka, self.login, self.url = kafka, login, f"localhost:{self.server_address[1]}"
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, plain, _):
        with contextlib.suppress(OSError), self.tls.wrap_socket(plain, server_side=True) as client, \
                socket.create_connection(self.kafka.address) as broker:
            asked, answered, is_admitted = client.makefile("rb"), broker.makefile("rb"), False
            while request := receive(asked):
                (kind, version), answer = struct.unpack(">hh", request[:4]), request[4:8]
                if kind == SASL_HANDSHAKE:
                    answer += struct.pack(">hi", 0, 1) + sized(b"PLAIN", ">h")
                elif kind == SASL_AUTHENTICATE:
                    is_admitted = request.endswith(self.login)
                    answer += struct.pack(">h", 0 if is_admitted else 58) + sized(b"bad login", ">h") + sized(b"")
                elif kind == API_VERSIONS and version:
                    answer += struct.pack(">hihhh", 35, 1, API_VERSIONS, 0, 0)
                elif kind == API_VERSIONS or is_admitted:
                    broker.sendall(sized(request))
                    answer = self.amend(kind, receive(answered))
                client.sendall(sized(answer))

    def amend(self, kind, answer):
        if kind == API_VERSIONS:
            count, = struct.unpack(">i", answer[6:10])
            return answer[:6] + struct.pack(">i6h", count + 2, SASL_HANDSHAKE, 0, 1, SASL_AUTHENTICATE, 0, 0) \
                + answer[10:]
        mock, own = struct.pack(">i", self.kafka.address[1]), struct.pack(">i", self.server_address[1])
        return answer.replace(b"127.0.0.1" + mock, b"localhost" + own) if kind == METADATA else answer

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
