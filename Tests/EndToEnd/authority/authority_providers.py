"""OpenID providers on loopback: Debian's glewlwyd, and a mock for the tokens that no real one would issue."""

import base64
import contextlib
import hashlib
import hmac
import http.client
import json
import os
import sqlite3
import subprocess
import time
from pathlib import Path
from urllib.parse import parse_qsl

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from EndToEnd.authority.authority_rig import UNPACKED, free_port
from EndToEnd.support.harness import PASSWORD, PATIENCE, wait_until
from EndToEnd.support.loopback_web import WebServer

CLIENT = "mortise"
BY_USERNAME = ["--oidc-claim", "preferred_username"]
CLIENT_SECRET = "a secret of the client's, which is long enough for HS256"
CONFIGURATION = """
port={port}
bind_address="127.0.0.1"
external_url="http://127.0.0.1:{port}"
api_prefix="api"
login_url="login.html"
log_mode="console"
log_level="INFO"
cookie_secure=0
admin_scope="g_admin"
profile_scope="g_profile"
user_module_path="{modules}/user"
client_module_path="{modules}/client"
user_auth_scheme_module_path="{modules}/scheme"
plugin_module_path="{modules}/plugin"
hash_algorithm="SHA512"
database={{ type="sqlite3"; path="{database}"; }};
"""


def public_pem(key):
    return key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


class Glewlwyd:
    """It knows alice and bob, a public client CLIENT and a confidential one, "confidential"."""

    def __init__(self, folder):
        self.port = free_port()
        self.issuer = f"http://127.0.0.1:{self.port}/api/oidc"
        self.options = ["--oidc-issuer", self.issuer, "--oidc-client", CLIENT, *BY_USERNAME]
        database, settings, self.log = (Path(folder) / name for name in ["users.db", "glewlwyd.conf", "log"])
        schema = UNPACKED / "usr/share/dbconfig-common/data/glewlwyd/install/sqlite3"
        with contextlib.closing(sqlite3.connect(database)) as connection:
            connection.executescript(f"PRAGMA synchronous=OFF; PRAGMA journal_mode=WAL; {schema.read_text()}")
        modules = UNPACKED / "usr/lib/glewlwyd"
        settings.write_text(CONFIGURATION.format(port=self.port, modules=modules, database=database))
        with self.log.open("wb") as log:
            command = [UNPACKED / "usr/bin/glewlwyd", f"--config-file={settings}"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env={})

    def set_up(self):
        wait_until(lambda: "started on port" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        # The account that its own schema starts with.
        admin = self._log_in("admin", "password")
        key = rsa.generate_private_key(65537, 2048)
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        parameters = {
            "iss": self.issuer,
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "key": key.private_bytes(*form).decode(),
            "cert": public_pem(key).decode(),
            "jwks-show": True,
            "auth-type-code-enabled": True,
            "auth-type-refresh-enabled": True,
            "auth-type-device-enabled": True,
            "device-authorization-expiration": 600,
            "device-authorization-interval": 1,
            "claims": [{"name": "preferred_username", "user-property": "username", "mandatory": True}],
        }
        self._call("POST", "mod/plugin", {"module": "oidc", "name": "oidc", "parameters": parameters}, admin)
        for scope in ["profile", "email"]:
            self._call("POST", "scope", {"name": scope, "password_required": False}, admin)
        for name in ["alice", "bob"]:
            user = {"username": name, "password": PASSWORD, "scope": ["openid", "profile", "email", "g_profile"]}
            self._call("POST", "user", user, admin)
        grants = {"authorization_type": ["device_authorization"], "redirect_uri": []}
        self._call("POST", "client", {"client_id": CLIENT, "confidential": False} | grants, admin)
        secret = {"client_secret": CLIENT_SECRET, "token_endpoint_auth_method": ["client_secret_post"]}
        self._call("POST", "client", {"client_id": "confidential", "confidential": True} | secret | grants, admin)

    def approve(self, code, user, client=CLIENT):
        """Does what the person does in a browser."""
        session = self._log_in(user, PASSWORD)
        self._call("PUT", f"auth/grant/{client}", {"scope": "openid profile email"}, session)
        response = self._call("GET", f"oidc/device?code={code}&g_continue", None, session)
        assert "deviceComplete" in response.headers["Location"]

    def close(self):
        self.process.kill()
        self.process.wait()

    def _log_in(self, user, password):
        return self._call("POST", "auth", {"username": user, "password": password}).headers["Set-Cookie"].split(";")[0]

    def _call(self, method, path, document, cookie=""):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            headers = {"Content-Type": "application/json", "Cookie": cookie}
            connection.request(method, f"/api/{path}", document and json.dumps(document), headers)
            response = connection.getresponse()
            assert response.status in (200, 302), (path, response.status, response.read(), self.log.read_text())
            return response


def unpadded(value):
    return base64.urlsafe_b64encode(value if isinstance(value, bytes) else json.dumps(value).encode()).rstrip(b"=")


class MockProvider(WebServer):
    """It demands PKCE. Its token endpoint answers with `error` if that is set, and otherwise with `id_token`."""

    ACCESS_TOKEN, REFRESH_TOKEN = "access-Zr5oCy1gUe4iTb0a", "refresh-Wd7uPx0bAo6sVn3e"

    def __init__(self):
        super().__init__()
        self.least_options = ["--oidc-issuer", self.url, "--oidc-client", CLIENT]
        self.options = [*self.least_options, *BY_USERNAME]
        self.discovery = {
            "issuer": self.url,
            "device_authorization_endpoint": f"{self.url}/device",
            "token_endpoint": f"{self.url}/token",
            "jwks_uri": f"{self.url}/keys",
        }
        self.error, self.forms, self.device_codes = None, [], []
        self.description, self.userinfo, self.challenges = None, None, {}
        self.rotate()
        self.id_token = self.token()

    def rotate(self):
        self.key, self.key_id = ec.generate_private_key(ec.SECP256R1()), os.urandom(4).hex()

    def claims(self, **changes):
        """Those of a good token for alice, with these changes. None takes one out."""
        now = int(time.time())
        claims = {"iss": self.url, "aud": CLIENT, "sub": "1001", "preferred_username": "alice", "iat": now}
        return {name: value for name, value in (claims | {"exp": now + 3600} | changes).items() if value is not None}

    def token(self, key=None, header=None, **changes):
        return jwt.encode(self.claims(**changes), key or self.key, "ES256", {"kid": self.key_id} | (header or {}))

    def token_by_hand(self, algorithm, secret=None):
        """One that is unsigned, or has an HMAC under `secret`."""
        signed = unpadded({"alg": algorithm, "kid": self.key_id}) + b"." + unpadded(self.claims())
        return (signed + b"." + unpadded(hmac.digest(secret, signed, "sha256") if secret else b"")).decode()

    def offer_userinfo(self, answer):
        """`answer` is the claims, a token that has them, or an HTTP status. Call this before a server starts."""
        self.discovery["userinfo_endpoint"], self.userinfo = f"{self.url}/userinfo", answer

    def _has_proof_key(self, form):
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        return self.challenges[form["device_code"]] == ("S256", unpadded(digest))

    def respond(self, path, body):
        form = dict(parse_qsl(body.decode()))
        self.forms.append((path, form))
        status, document = 200, self.discovery
        if path == "/keys":
            point = self.key.public_key().public_numbers()
            x, y = (unpadded(number.to_bytes(32)).decode() for number in (point.x, point.y))
            document = {"keys": [{"kty": "EC", "crv": "P-256", "use": "sig", "kid": self.key_id, "x": x, "y": y}]}
        elif path == "/device":
            self.device_codes.append(os.urandom(16).hex())
            self.challenges[self.device_codes[-1]] = form["code_challenge_method"], form["code_challenge"].encode()
            document = {"device_code": self.device_codes[-1], "user_code": "WDJB-MJHT", "expires_in": 600}
            document |= {"verification_uri": f"{self.url}/activate", "interval": 1}
        elif path == "/token" and self.error:
            status, document = 400, {"error": self.error, "error_description": self.description}
        elif path == "/token" and not self._has_proof_key(form):
            status, document = 400, {"error": "invalid_grant"}
        elif path == "/userinfo" and self.current.headers["Authorization"] != f"Bearer {self.ACCESS_TOKEN}":
            status, document = 401, {}
        elif path == "/userinfo" and isinstance(self.userinfo, str):
            return 200, "application/jwt", self.userinfo.encode()
        elif path == "/userinfo" and isinstance(self.userinfo, int):
            status, document = self.userinfo, {}
        elif path == "/userinfo":
            document = self.userinfo
        elif path == "/token":
            document = {"access_token": self.ACCESS_TOKEN, "refresh_token": self.REFRESH_TOKEN, "token_type": "Bearer"}
            document |= {"id_token": self.id_token} if self.id_token else {}
        elif path != "/.well-known/openid-configuration":
            status, document = 404, {}
        return status, "application/json", json.dumps(document).encode()
