"""Debian's tangd, on a port of loopback."""

import json
import socket
import subprocess
import threading
from pathlib import Path


class TangServer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        self.make_keys()
        # While this is false, connections are accepted and never answered.
        self.answers = True
        # If set, it is sent in answer to any request.
        self.forgery: bytes | None = None
        self._held: list[socket.socket] = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def public_keys(self) -> list[dict[str, object]]:
        """The exchange key, and then the signing key."""
        keys = [
            json.loads(subprocess.check_output(["jose", "jwk", "pub", "-i", key]))
            for key in self.folder.glob("[!.]*.jwk")
        ]
        return sorted(keys, key=lambda key: key["alg"])

    def advertise(self, keys: list[dict[str, object]]) -> None:
        """Signs these keys with its own, and answers with nothing else from now on."""
        sign = ["jose", "jws", "sig", "-I-", "-k", str(self.folder / f"{self.thumbprint}.jwk")]
        self.forgery = subprocess.check_output(sign, input=json.dumps({"keys": keys}).encode())

    def make_keys(self) -> None:
        for algorithm in ("ES512", "ECMR"):
            key = subprocess.check_output(["jose", "jwk", "gen", "-i", json.dumps({"alg": algorithm})])
            name = subprocess.check_output(["jose", "jwk", "thp", "-a", "S256", "-i-"], input=key).decode()
            (self.folder / f"{name}.jwk").write_bytes(key)
            if algorithm == "ES512":
                self.thumbprint = name

    def retire_keys(self) -> None:
        """As tangd-rotate-keys does. A hidden key is no longer advertised, but still answers."""
        for key in list(self.folder.glob("[!.]*.jwk")):
            key.rename(key.with_name(f".{key.name}"))
        self.make_keys()

    def delete_retired_keys(self) -> None:
        for key in self.folder.glob(".*.jwk"):
            key.unlink()

    def close(self) -> None:
        if self._listener.fileno() >= 0:
            self._listener.shutdown(socket.SHUT_RDWR)
        for each in [self._listener, *self._held]:
            each.close()

    def _serve(self) -> None:
        while True:
            try:
                client = self._listener.accept()[0]
            except OSError:
                return
            if self.answers:
                threading.Thread(target=self._answer, args=[client], daemon=True).start()
            else:
                self._held.append(client)

    def _answer(self, client: socket.socket) -> None:
        with client:
            if self.forgery:
                client.recv(1 << 16)
                return client.sendall(
                    b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(self.forgery), self.forgery)
                )
            stream = client.fileno()
            subprocess.run(["/usr/libexec/tangd", self.folder], stdin=stream, stdout=stream, stderr=subprocess.DEVNULL)
