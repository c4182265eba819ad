"""Two hundred real vaults, against two servers on PostgreSQL, one of which is killed again and again."""

import contextlib
import http.client
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from EndToEnd.authority.authority_device import BINARY
from EndToEnd.authority.authority_postgres import postgres_authority  # noqa: F401
from EndToEnd.managed.managed_rig import joining
from EndToEnd.support.harness import EXIT_CODES, PATIENCE, wait_until
from EndToEnd.support.loopback_web import WebServer

ACCOUNTS, DEVICES_EACH = 40, 5
WINDOWS = {"red": "3d", "blue": "5d"}


class Balancer(WebServer):
    """Takes the servers in turn, and passes over one that is down. An answer that a kill cuts off is lost."""

    def __init__(self, urls):
        super().__init__()
        self.places, self.cut_off = itertools.cycle([urlsplit(url).netloc for url in urls]), 0

    def respond(self, path, body):
        while True:
            with contextlib.closing(http.client.HTTPConnection(next(self.places), timeout=PATIENCE)) as connection:
                try:
                    connection.request("POST", path, body, {"Content-Type": BINARY})
                    response = connection.getresponse()
                    return response.status, response.headers["Content-Type"], response.read()
                except ConnectionRefusedError:
                    continue
                except (OSError, http.client.HTTPException):
                    self.cut_off += 1
                    return None


@contextlib.contextmanager
def killing(authority):
    done = threading.Event()

    def kill_and_restart():
        while not done.wait(0.3):
            authority.restart()

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(kill_and_restart)
        try:
            yield
        finally:
            done.set()
        job.result()


def persist(home, *arguments, **options):
    """Runs a command until the authority has answered it, and returns its status."""
    statuses = (home.run(*arguments, status=None, **options).returncode for _ in range(50))
    return next(status for status in statuses if status != EXIT_CODES["unavailable"])


def write(home, name):
    """Returns once the authority has acknowledged it. If an earlier try was stored, the device has to sync first."""
    while (status := persist(home, "put", name, input=name.encode())) != 0:
        assert status == EXIT_CODES["failed"] and persist(home, "sync") == 0


def test_a_fleet_goes_through_every_change_while_a_server_is_killed(authority, new_authority, new_home):
    second = new_authority().become_copy_of(authority)
    balancer = Balancer([authority.url, second.serve().url])
    group_of = {f"user{number}": ["red", "blue"][number % 2] for number in range(ACCOUNTS)}
    homes = {new_home(): account for account in group_of for _ in range(DEVICES_EACH)}
    written, secrets = {account: set() for account in group_of}, {}

    def each(work, items=homes):
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(work, list(items)))

    def provision(account):
        authority.add_user(account)
        authority.run("group", "join", group_of[account], account)
        for home in (home for home, owner in homes.items() if owner == account):
            home.run(*joining(balancer.url, authority, account), secret=authority.credentials(account))

    def share(stage):
        for group in WINDOWS:
            secrets[group] = f"{group}'s secret {stage}".encode()
            authority.share(group, "db", secrets[group])

    def write_and_check(stage):
        def add(home):
            write(home, name := f"{home.path.name}-{stage}")
            written[homes[home]].add(name)

        def check(home):
            account = homes[home]
            group = group_of[account]
            assert persist(home, "check-in") == persist(home, "sync") == 0
            assert set(home.run("ls").stdout.decode().split()) == written[account] | {f"shared/{group}/db"}
            assert home.run("ls", "--deleted").stdout == b""
            assert home.get(f"shared/{group}/db") == secrets[group]
            assert home.get(name := max(written[account])) == name.encode()
            assert json.loads(home.run("policy", "show").stdout)["maxOfflineAge"] == WINDOWS[group]

        each(add)
        each(check)

    with contextlib.closing(balancer):
        for group, window in WINDOWS.items():
            authority.add_group(group, maxOfflineAge=window)
        share("first")
        each(provision, group_of)
        with killing(second):
            write_and_check("start")

            for account in list(group_of)[: ACCOUNTS // 2]:
                authority.run("group", "leave", group_of[account], account)
                group_of[account] = {"red": "blue", "blue": "red"}[group_of[account]]
                authority.run("group", "join", group_of[account], account)
            share("second")
            write_and_check("moved")

            authority.rotate_key()
            write_and_check("rotated")
            wait_until(lambda: each(lambda home: persist(home, "check-in")) or not authority.devices("--old-key"))
            authority.run("key", "retire")

            revoked = [home for home in list(homes)[::7] if homes[home] != "user3"]
            each(lambda home: authority.run("device", "revoke", home.json("status")["device"]), revoked)
            authority.run("user", "rm", "user3", "--yes")
            share("third")
            for home in revoked + [home for home, owner in homes.items() if owner == "user3"]:
                assert persist(home, "sync") == EXIT_CODES["unenrolled"] and not home.database.exists()
                del homes[home]
            write_and_check("end")
    print(f"{len(second.servers) - 1} kills cut off {balancer.cut_off} requests.")
    assert balancer.cut_off > 0 and len(authority.devices()) == ACCOUNTS * DEVICES_EACH
