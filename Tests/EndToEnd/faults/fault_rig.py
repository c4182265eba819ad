"""What the sweeps put in a vault, and the commands that they run on it."""

import json

import pytest

NEW = "a different password"
SCAN = bytes(range(256)) * 80

software_only = pytest.mark.parametrize("device_key", ["software"])
tpm_only = pytest.mark.parametrize("device_key", ["tpm"])


def plain(*words, **options):
    return lambda stage: stage.home.run(*words, status=None, **options)


def proven(*words, **options):
    return lambda stage: stage.prove(*words, status=None, **options)


def lines(**passwords):
    records = (
        {"name": name, "fields": {"password": value, "url": f"https://{name}.org"}} for name, value in passwords.items()
    )
    return "".join(json.dumps(record) + "\n" for record in records)


def furnish(stage, home=None, **policy):
    home = home or stage.home
    stage.recovery_key = home.init(allowSoftwarePIN=True, **policy)
    home.run("import", home.file(lines(mail="hunter2", bank="swordfish")))
    home.run("doc", "put", "scan", input=SCAN)
    return stage


def large_import(stage):
    """320 KiB, which is more than a small vault's free pages hold."""
    return plain("import", stage.home.file(lines(**{f"site{number}": f"{number:08}" * 1024 for number in range(40)})))
