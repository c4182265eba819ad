"""The commands at a real pseudo-terminal."""

import shlex

import pytest

from EndToEnd.support.harness import PASSWORD, PIN
from EndToEnd.support.terminal_rig import TYPE_BACK

VALUE_PROMPT = 'Value to store as the field "password" of "mail"'


@pytest.fixture
def with_pin(vault):
    vault.run("factor", "add", "pin", "--with", "recovery", secret=vault.recovery_key, new=PIN)
    vault.run("lock")
    return vault


def test_init_asks_twice_shows_no_password_and_shows_the_recovery_key(home, terminal):
    init = terminal("init", "--policy", home.policy())
    key = init.answer("New password", PASSWORD).answer("Repeat the new password", PASSWORD).recovery_key()
    init.child.expect_exact(TYPE_BACK)
    init.child.sendline(key[-9:])
    assert PASSWORD not in init.ends()
    home.run("unlock", secret=PASSWORD)
    home.run("unlock", "--with", "recovery", secret=key)


def test_a_short_or_unconfirmed_password_is_asked_for_again(vault, terminal):
    passwd = terminal("passwd").answer("Password", PASSWORD).answer("New password", "short")
    passwd.answer("New password", "the first try").answer("Repeat the new password", "the frist try")
    shown = passwd.answer("New password", "the last try").answer("Repeat the new password", "the last try").ends()
    assert "at least 8" in shown and "differ" in shown
    vault.run("unlock", secret="the last try")


def test_three_failed_confirmations_make_no_vault(home, terminal):
    init = terminal("init", "--policy", home.policy())
    for _ in range(3):
        init.answer("New password", PASSWORD).answer("Repeat the new password", "something else")
    init.ends(2)
    assert home.state() == "unenrolled"


def test_a_key_is_offered_first_then_the_pin_then_the_password_and_never_the_recovery_key(with_pin, terminal, plug_key):
    plug_key("--pin", "9182")
    with_pin.run("factor", "add", "fido2", secret=PASSWORD, new="9182")
    unlock = terminal("unlock").answer("Security key PIN", "0000").answer("PIN", "000000")
    assert "Recovery key:" not in unlock.answer("Password", "not the password").ends(3)
    terminal("unlock").answer("Security key PIN", "9182").ends()
    assert with_pin.state() == "unlocked"


def test_an_absent_key_is_passed_over(with_pin, terminal, plug_key):
    key = plug_key()
    with_pin.run("factor", "add", "fido2", secret=PASSWORD)
    key.control("unplug")
    assert "Touch" not in terminal("unlock").answer("PIN", PIN).ends()


def test_a_key_that_is_not_touched_falls_back_to_the_password(vault, terminal, plug_key):
    key = plug_key("--touch-timeout", "0.2")
    vault.run("factor", "add", "fido2", secret=PASSWORD)
    key.control("touch off")
    assert "Touch" in terminal("unlock").answer("Password", PASSWORD).ends()


def test_enter_alone_skips_the_pin_at_no_cost(with_pin, terminal):
    terminal("unlock").answer("PIN", "").answer("Password", PASSWORD).ends()
    assert with_pin.factor("pin")["triesLeft"] == 10


def test_a_named_way_does_not_fall_back(with_pin, terminal):
    terminal("unlock", "--with", "pin").answer("PIN", "000000").ends(3)


def test_a_proof_asks_for_the_password_and_not_the_pin(with_pin, terminal):
    terminal("rotate").answer("Password", PASSWORD).ends()


def test_get_offers_to_unlock_and_its_output_is_the_value_alone(vault, terminal):
    vault.run("put", "mail", input=b"value")
    vault.run("lock")
    terminal("get", "mail", tail=f"> {vault.scratch}/out 2> /dev/null").answer("Password", PASSWORD).ends()
    assert (vault.scratch / "out").read_bytes() == b"value"
    assert vault.state() == "unlocked"


def test_put_offers_to_unlock_without_eating_its_input(vault, terminal):
    vault.run("lock")
    terminal("put", "mail", tail="< " + vault.file("one\ntwo\n")).answer("Password", PASSWORD).ends()
    assert vault.get("mail") == b"one\ntwo\n"


@pytest.mark.parametrize("keys", ["1234\x03", "\x04"], ids=["Ctrl-C", "Ctrl-D"])
def test_backing_out_of_a_prompt_exits_130_restores_echo_and_costs_nothing(with_pin, terminal, keys):
    unlock = terminal("unlock").awaits("PIN")
    unlock.child.send(keys)
    assert "1234" not in unlock.ends(130)
    assert with_pin.factor("pin")["triesLeft"] == 10
    assert with_pin.state() == "locked"


def test_ctrl_c_during_init_spares_the_agent_that_it_started(home, terminal):
    init = terminal("init", "--policy", home.policy()).awaits("New password")
    agent = home.agent_pid()
    init.child.sendintr()
    init.ends(130)
    assert home.agent_pid() == agent
    assert home.state() == "unenrolled"


def test_init_can_be_run_again_straight_after_ctrl_c(home, terminal):
    init = terminal("init", "--policy", home.policy(kdf={"memoryMiB": 64, "passes": 10}))
    init.answer("New password", PASSWORD).awaits("Repeat the new password")
    with home.stretching():
        init.child.sendline(PASSWORD)
    init.child.sendintr()
    init.ends(130)
    home.init()


def test_a_lock_from_elsewhere_ends_a_prompt(vault, terminal):
    unlock = terminal("unlock").awaits("Password")
    vault.run("lock")
    assert "locked" in unlock.ends(130)


def test_an_agent_that_dies_ends_a_prompt(vault, terminal):
    unlock = terminal("unlock").awaits("Password")
    vault.kill_agent()
    unlock.ends(7)


def test_a_prompt_holds_up_no_other_request(vault, terminal):
    passwd = terminal("passwd").answer("Password", PASSWORD).awaits("New password")
    unlock = terminal("unlock").awaits("Password")
    vault.run("put", "mail", input=b"value")
    vault.run("rotate", secret=PASSWORD)
    assert vault.get("mail") == b"value"
    unlock.child.sendline(PASSWORD)
    unlock.ends()
    passwd.child.sendintr()
    passwd.ends(130)


def test_escapes_in_a_value_cannot_steer_the_terminal(vault, terminal):
    vault.run("put", "mail", input=b"a\x1b]0;title\x07\x1b[2J\rb\x08\xc2\x9b2J\x9bz")
    shown = terminal("get", "mail").ends()
    assert shown.startswith("a\\x1b") and shown.endswith("z\r\n")
    assert shown[:-2].isprintable()


def test_escapes_in_an_export_or_an_error_cannot_steer_the_terminal(vault, terminal):
    vault.run("put", "mail", input="a\x1b[2J\x9b2J\x7f".encode())
    exported = terminal("export").answer("Password", PASSWORD).ends()
    assert exported.replace("\r\n", "").isprintable()
    assert terminal("unlock", "--with", "\x1b[2J\x9b2J").ends(7).replace("\r\n", "").isprintable()


def test_a_typed_value_is_hidden_and_stored_without_its_line_ending(vault, terminal):
    assert "s3cret" not in terminal("put", "mail").answer(VALUE_PROMPT, " s3cret ").ends()
    assert vault.get("mail") == b" s3cret "


@pytest.mark.parametrize("text", ["", "one\ntwo", "x" * 5000], ids=["empty", "two lines", "longer than a line can be"])
def test_part_of_a_paste_is_never_stored(vault, terminal, text):
    terminal("put", "mail").answer(VALUE_PROMPT, text).ends(2)
    vault.run("get", "mail", status=11)


def test_commands_that_were_typed_ahead_are_not_stored_as_the_value(vault, terminal):
    put = terminal("put", "mail", head="read -r first;")
    put.child.send("first\nmortise lock\nmortise get mail\n")
    put.answer(VALUE_PROMPT, "s3cret").ends()
    assert vault.get("mail") == b"s3cret"


def test_a_value_that_is_begun_during_the_unlock_is_stored_whole(vault, terminal):
    vault.run("lock")
    put = terminal("put", "mail")
    put.awaits("Password").child.send(f"{PASSWORD}\ns3")
    put.answer(VALUE_PROMPT, "cret").ends()
    assert vault.get("mail") == b"s3cret"


def test_a_backup_is_not_written_to_a_terminal(vault, terminal):
    terminal("backup", "-").ends(2)


def test_a_secret_that_is_typed_before_its_prompt_is_not_echoed(vault, terminal):
    add = terminal("factor", "add", "pin").awaits("Password")
    with vault.stretching():
        add.child.sendline(PASSWORD)
    add.child.send(f"{PIN}\n{PIN}\n")
    assert PIN not in add.ends()


def piped_from(home, *arguments):
    return shlex.join(map(str, home.command(*arguments))) + " |"


def test_two_commands_take_turns_at_one_terminal_and_neither_echoes(vault, terminal):
    both = terminal("unlock", head=piped_from(vault, "unlock"))
    for _ in range(2):
        both.child.expect_exact("Password: ")
        assert not both.child.getecho()
        both.child.sendline(PASSWORD)
    assert PASSWORD not in both.ends()


def test_a_pipeline_asks_once_to_unlock(vault, terminal):
    vault.run("put", "mail", input=b"value")
    vault.run("lock")
    shown = terminal("put", "copy", head=piped_from(vault, "get", "mail")).answer("Password", PASSWORD).ends()
    assert shown.count("Password") == 1 and vault.get("copy") == b"value"


def test_a_command_that_waits_for_its_pipe_leaves_the_terminal_to_the_writer(vault, terminal):
    go = vault.scratch / "go"
    vault.run("put", "next", input=b"the next password")
    vault.run("lock")
    writer = f"{{ until [ -e {go} ]; do sleep 0.01; done; {vault.programs}/mortise get next; }} |"
    passwd = terminal("passwd", "--new-secret-file", "-", head=writer).answer("Password", PASSWORD)
    go.touch()
    passwd.answer("Password", PASSWORD).ends()
    vault.run("unlock", secret="the next password")
