"""A token for examples/rolling. Unlike the example's own, it is given its key, so it can be plugged in again."""

import contextlib
import hmac
import socket
import threading


@contextlib.contextmanager
def plugged_token(path, key):
    def respond():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as plugin:
                    plugin.sendall(hmac.digest(key, plugin.recv(32, socket.MSG_WAITALL), "sha256"))

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        thread = threading.Thread(target=respond)
        thread.start()
        try:
            yield
        finally:
            # This ends the wait in `accept`.
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()
            path.unlink()
