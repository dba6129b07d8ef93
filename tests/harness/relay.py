"""A TCP relay on loopback, which shows what passes and can lose or cut it."""
import contextlib
import socket
import threading


class Relay:
    def __init__(self, port, records=False):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.seen = bytearray() if records else None
        self.loses_replies = False
        self.sockets = set()
        threading.Thread(target=self.accept, args=(int(port),), daemon=True).start()

    def accept(self, port):
        with contextlib.suppress(OSError):
            while near := self.listener.accept()[0]:
                try:
                    far = socket.create_connection(("127.0.0.1", port))
                except OSError:
                    near.close()
                    continue
                for source, sink in (near, far), (far, near):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    self.sockets.add(source)
                    threading.Thread(target=self.copy, args=(source, sink, source is far), daemon=True).start()

    def copy(self, source, sink, is_reply):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if self.seen is not None:
                    self.seen.extend(data)
                if is_reply and self.loses_replies:
                    break
                sink.sendall(data)
        self.sockets.discard(source)
        self.cut(source, sink)

    def cut(self, *sockets):
        for end in sockets or list(self.sockets):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut(self.listener, *self.sockets)
        self.listener.close()
