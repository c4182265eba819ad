"""SoftHSM, as a card reader with tokens in it."""

import subprocess

SOFTHSM = "/usr/lib/softhsm/libsofthsm2.so"
CARD_PIN = "314159"


class Reader:
    """SoftHSM in a home's scratch folder. A token is a folder, and is inserted while that lies in `tokens`."""

    def __init__(self, home):
        self.home = home
        self.folder = home.scratch
        self.tokens = self.folder / "tokens"
        self.tokens.mkdir()
        settings = self.folder / ".config/softhsm2/softhsm2.conf"
        settings.parent.mkdir(parents=True)
        settings.write_text(f"directories.tokendir = {self.tokens}\nlog.level = ERROR\n")

    def run(self, *command):
        subprocess.run(command, env=self.home.environment, check=True, capture_output=True)

    def new_token(self, label="Card"):
        before = set(self.tokens.iterdir())
        self.run("softhsm2-util", "--init-token", "--free", "--label", label, "--pin", CARD_PIN, "--so-pin", "12345678")
        [token] = set(self.tokens.iterdir()) - before
        return token

    def tool(self, *arguments, token="Card"):
        self.run("pkcs11-tool", "--module", SOFTHSM, "--token-label", token, "--login", "--pin", CARD_PIN, *arguments)

    def new_key(self, kind="EC:prime256v1", *extra, token="Card", label="Key", id="01"):
        usage = "--usage-decrypt" if kind.startswith("rsa") else "--usage-derive"
        self.tool("--keypairgen", "--key-type", kind, "--label", label, "--id", id, usage, *extra, token=token)

    def logins(self):
        """The logins that reached `card_module` since the last call."""
        log = self.folder / "logins"
        letters = log.read_text() if log.exists() else ""
        log.unlink(missing_ok=True)
        return letters
