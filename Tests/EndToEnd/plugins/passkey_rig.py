"""Stands in for the person and the page that the passkey plugin waits for."""

import contextlib
import http.client
import json
import re
from urllib.parse import urlsplit

from EndToEnd.support.harness import finish

ANSWER = {"credential": "c0ffee", "transports": "usb", "output": "5a" * 32}


def url_in(text):
    found = re.search(r"http://localhost:\d+/\S+", text)
    return found and found[0]


def attend(home, visit, *arguments, **options):
    """Runs `mortise`, and calls `visit` with each address that it gives. The result's `pages` has the returns."""
    process = home.start(*arguments, **options)
    pages, said = [], b""
    for line in process.stderr:
        said += line
        if url := url_in(line.decode()):
            pages.append(visit(url))
    result = finish(process)
    result.pages, result.stderr = pages, said
    return result


def request(url, method="GET", body=None, **headers):
    """Sends what the page would, but for the headers given. One that is None is left out."""
    parts = urlsplit(url)
    headers = {"Host": parts.netloc, "Origin": f"http://{parts.netloc}"} | headers
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", parts.port, timeout=5)) as connection:
        connection.request(method, parts.path, body, {name: value for name, value in headers.items() if value})
        response = connection.getresponse()
        response.text = response.read().decode()
        return response


def post(url, answer=ANSWER, **headers):
    return request(url + "answer", "POST", json.dumps(answer), **headers).status
