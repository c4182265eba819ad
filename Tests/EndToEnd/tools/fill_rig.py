"""Stores logins, and asks for them as autofill and git do."""

SITE = "protocol=https\nhost=example.org\n"


def save(vault, name, **fields):
    for field, value in fields.items():
        vault.run("put", name, field, "--allow-empty", input=value if isinstance(value, bytes) else value.encode())


def offered(vault, url):
    return [match["name"] for match in vault.json("fill", url)["matches"]]


def helper(vault, operation, text, **options):
    return vault.run("git-credential", operation, input=text.encode(), **options).stdout.decode()
