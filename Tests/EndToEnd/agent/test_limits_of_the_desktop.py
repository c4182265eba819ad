"""As test_limits.py, for the Secret Service. It is held to its peak afterwards."""

import pytest

from EndToEnd.agent.test_limits import KIB, LEAN, MIB
from EndToEnd.desktop.desktop_rig import DEFAULT, ROOT_PATH, TEMPORARY, refused
from EndToEnd.managed.managed_rig import peak_mebibytes

CONTENT_TYPE = "text/plain"
# What an item with no label and no attributes takes besides its secret.
ENCODING = 48 + len(CONTENT_TYPE)


def assert_limit(desktop, most, attempt, mebibytes=LEAN):
    """Returns what the attempt at the limit gave."""
    with refused("LimitsExceeded"):
        attempt(most + 1)
    result = attempt(most)
    assert peak_mebibytes(desktop.service.pid) < mebibytes
    return result


def test_an_item_has_128_attributes(desktop):
    app = desktop.app()
    item = assert_limit(desktop, 128, lambda n: app.store(b"secret", **{f"name{number}": "" for number in range(n)}))
    assert app.search(name127="") == ([item], [])


def test_an_items_label_attributes_and_content_type_hold_64_kib(desktop):
    app, rest = desktop.app(), len(CONTENT_TYPE + "name" + "value")
    item = assert_limit(desktop, 64 * KIB, lambda n: app.store(b"secret", label="x" * (n - rest), name="value"))
    assert len(app.properties(item, "Item")["Label"]) == 64 * KIB - rest


def test_the_session_collection_holds_16_mib(desktop):
    app = desktop.app()
    # Each item is charged 512 bytes for its upkeep.
    overhead = ENCODING + 512

    def store(size):
        return app.store(bytes(size - overhead), TEMPORARY, label="", replace=False)

    for _ in range(15):
        store(MIB)
    assert len(app.secret(assert_limit(desktop, MIB, store))) == MIB - overhead


def test_a_client_has_64_prompts(desktop, vault):
    vault.run("lock")
    app, other = desktop.app(), desktop.app()

    def offer(app):
        return app.call(ROOT_PATH, "Service.Unlock", "ao", [DEFAULT])[1]

    assert len({offer(app) for _ in range(64)}) == 64
    with refused("LimitsExceeded"):
        offer(app)
    assert offer(other) != "/"


def test_a_call_holds_16_mib(desktop):
    app = desktop.app()

    def open_session(size):
        return app.call(ROOT_PATH, "Service.OpenSession", "sv", "plain", ("ay", bytes(size - len("plain"))))[1]

    assert "/session/" in assert_limit(desktop, 16 * MIB, open_session, mebibytes=3 * 16 + LEAN)


def test_a_call_holds_262144_values(desktop):
    app = desktop.app()

    def open_session(count):
        # The algorithm, the variant and the array are values too.
        return app.call(ROOT_PATH, "Service.OpenSession", "sv", "plain", ("au", [0] * (count - 3)))[1]

    assert "/session/" in assert_limit(desktop, 262_144, open_session)


def secrets_of(app, items):
    return app.call(ROOT_PATH, "Service.GetSecrets", "aoo", items, app.session)[0]


def test_one_call_asks_for_32768_secrets(desktop):
    app = desktop.app()
    item = app.store(b"secret")
    assert assert_limit(desktop, 32_768, lambda n: secrets_of(app, [item] * n))[item][2] == b"secret"


@pytest.mark.parametrize("in_the_session", [0, 8])
def test_one_reply_holds_16_mib_of_secrets(desktop, in_the_session):
    app, places = desktop.app(), [TEMPORARY] * in_the_session + [DEFAULT] * (16 - in_the_session)
    # Each item counts for its encoding, and their list for its length.
    items = [app.store(bytes(MIB - ENCODING), place, label="", replace=False) for place in places[:-1]]

    def ask(size):
        return secrets_of(app, [*items, app.store(bytes(size - ENCODING - 4), label="", replace=False)])

    assert len(assert_limit(desktop, MIB, ask, mebibytes=5 * 16 + LEAN)) == 16
