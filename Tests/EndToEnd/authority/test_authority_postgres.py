"""The authority on PostgreSQL: several servers, and once more the tests that depend most on the store."""

import contextlib
import http.client
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from nacl.signing import SigningKey

from EndToEnd.authority.authority_device import Device, exchange, record
from EndToEnd.authority.authority_postgres import postgres_authority  # noqa: F401
from EndToEnd.authority.authority_rig import HOUR
from EndToEnd.authority.test_authority import (  # noqa: F401
    test_disabling_an_account_revokes_its_every_device_for_good,
)
from EndToEnd.authority.test_authority_data import (  # noqa: F401
    test_nothing_is_in_the_clear_at_rest,
    test_one_account_can_never_fetch_or_change_anothers_data,
    test_one_of_a_race_to_write_wins,
    test_the_pages_add_up_to_one_moment_whatever_changes_between_them,
)
from EndToEnd.authority.test_authority_groups import (  # noqa: F401
    test_a_groups_keys_lie_over_the_default_and_the_first_by_name_wins,
    test_members_alone_get_what_is_shared_and_lose_it_when_they_leave,
    test_rule_21_no_change_of_group_looks_like_a_rollback,
    test_rule_27_a_record_that_the_account_had_stays_its_own,
    test_rule_27_what_a_removed_group_shared_can_be_brought_back,
    test_the_administrator_is_told_which_devices_cannot_follow_a_policy,
    test_what_someone_who_has_left_could_read_is_listed_until_it_is_changed,
)
from EndToEnd.authority.test_authority_history import (  # noqa: F401
    test_many_removals_in_one_write_are_all_kept,
    test_rule_27_a_command_that_replaces_or_removes_a_record_can_be_undone,
    test_rule_27_a_devices_writes_can_be_undone,
    test_the_oldest_versions_make_way_and_a_repeated_write_adds_none,
    test_what_was_removed_expires_and_a_live_records_versions_do_not,
)
from EndToEnd.authority.test_authority_keys import (  # noqa: F401
    test_a_device_of_the_first_release_works_under_an_old_key_until_that_is_retired,
    test_a_new_secret_changes_nothing_for_devices_and_the_old_one_opens_nothing,
    test_a_server_that_lacks_the_new_secret_serves_nobody_until_it_has_it,
)
from EndToEnd.authority.test_authority_operations import (  # noqa: F401
    test_a_removed_account_leaves_nothing_but_its_revocations,
    test_metrics_pass_promtool_count_truly_and_name_nobody,
    test_strangers_failed_sign_ins_take_a_bounded_part_of_the_log,
    test_the_log_is_read_from_a_time_and_trimmed_up_to_one,
)
from EndToEnd.authority.test_authority_sign_in import (  # noqa: F401
    test_one_of_a_race_for_a_code_wins_even_across_servers,
)
from EndToEnd.authority.test_authority_sso import sign_in
from EndToEnd.support.harness import wait_until


@pytest.mark.slow
def test_killing_one_of_two_servers_under_load_loses_no_acknowledged_write_or_revocation(
    authority, new_authority, mock_provider
):
    # Single sign-on enrols many devices without a password hash for each.
    first, second = authority, new_authority().become_copy_of(authority)
    first.restart(*mock_provider.options)
    urls = [first.url, second.serve(*mock_provider.options).url]

    def enrol():
        device = Device(second)
        device.redeem("alice", device.invite("alice").must_be("informed").ticket).must_be("granted")
        return device

    follower, written, revoked, done = enrol(), {url: [] for url in urls}, [], threading.Event()
    writers, leavers = [enrol() for _ in range(4)], [enrol() for _ in range(12)]

    def write(device):
        for number, device.url in enumerate(itertools.cycle(urls)):
            if done.is_set():
                return
            name = f"{device.id}-{number}"
            with contextlib.suppress(OSError, http.client.HTTPException):
                device.write(record(f"{name}a", password=name), record(f"{name}b", password=name)).must_be("granted")
                written[device.url].append(name)
                if device.url == urls[0] and device is writers[0] and leavers:
                    leaver = leavers.pop()
                    leaver.url = urls[0]
                    leaver.ask("leave").must_be("revoked")
                    revoked.append(leaver)

    def follow_until(condition):
        # A sync that ran beside a write must not step over it.
        wait_until(lambda: follower.sync() and (condition() or any(job.done() for job in jobs)))

    with ThreadPoolExecutor(len(writers)) as pool:
        jobs = [pool.submit(write, device) for device in writers]
        try:
            follow_until(lambda: len(revoked) >= 8 and len(written[urls[0]]) >= 40)
            first.stop()
            goal = len(written[urls[1]]) + 40
            follow_until(lambda: len(written[urls[1]]) >= goal)
        finally:
            done.set()
    for job in jobs:
        job.result()

    follower.sync()
    for name in written[urls[0]] + written[urls[1]]:
        assert follower.records[f"{name}a"] == {"password": name.encode()}
    assert all(f"{name[:-1]}{half}" in follower.records for name in follower.records for half in "ab")
    for device in revoked:
        device.url = urls[1]
        device.check_in().must_be("revoked")


def test_what_is_done_at_one_server_holds_at_once_at_another(authority, new_authority):
    first, second = authority, new_authority().become_copy_of(authority)
    device = first.enrol()
    device.url = second.serve().url
    device.check_in().must_be("granted")
    first.set_policy(maxOfflineAge="1h")
    assert device.check_in().window == HOUR
    first.run("device", "revoke", device.id)
    device.check_in().must_be("revoked")
    assert sum(map(len, first.files().values())) < 4096


def test_rule_21_a_database_that_is_down_revokes_nobody_and_is_found_again(authority, cluster):
    device = authority.enrol()
    cluster.stop()
    try:
        device.check_in().must_be("unavailable")
        device.write(record("mail", password="x")).must_be("unavailable")
        assert exchange(device.url, "GET", "/healthz")[0] == 503
        authority.fails("unavailable", "device", "list")
    finally:
        cluster.start()
    wait_until(lambda: device.check_in().verdict == "granted")
    device.key = SigningKey.generate()
    wait_until(lambda: device.check_in().verdict == "reconnect")


def test_a_database_that_has_an_authority_is_not_made_into_another(authority, new_authority):
    device = authority.enrol()
    new_authority().fails("failed", "--database", authority.database, "init")
    device.check_in().must_be("granted")


def test_nothing_is_renewed_while_the_database_could_not_store_a_revocation(authority, cluster):
    lost, revoked = authority.enrol(), authority.enrol()
    authority.run("device", "revoke", revoked.id)
    # Hosted databases do this when their disk is full. It holds for the connections that are open, too.
    cluster.query(authority.database, "ALTER SYSTEM SET default_transaction_read_only = on")
    try:
        cluster.query(authority.database, "SELECT pg_reload_conf()")
        wait_until(lambda: cluster.query(authority.database, "SHOW default_transaction_read_only") == "on")
        authority.fails("unavailable", "device", "revoke", lost.id)
        wait_until(lambda: lost.check_in().verdict == "unavailable")
        revoked.check_in().must_be("revoked")
    finally:
        cluster.query(authority.database, "ALTER SYSTEM RESET default_transaction_read_only")
        cluster.query(authority.database, "SELECT pg_reload_conf()")
    wait_until(lambda: lost.check_in().verdict == "granted")


def test_groups_come_from_a_claim_and_an_address_matches_in_any_case(authority, mock_provider):
    authority.restart(*mock_provider.least_options, "--oidc-groups", "groups")
    authority.add_group("eng", maxOfflineAge="1h")
    authority.put("Carol@example.com", "mail", b"secret")
    mock_provider.id_token = mock_provider.token(email="carol@EXAMPLE.com", email_verified=True, groups=["eng"])
    grant = sign_in(authority, "carol@example.com").must_be("granted")
    assert (grant.account, grant.window) == ("Carol@example.com", HOUR)
