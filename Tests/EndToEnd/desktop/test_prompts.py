"""Prompts on the screen, for apps, the command and libmortise."""

import contextlib
import os
import shutil
import subprocess
import sys
import threading

import pytest

from EndToEnd.desktop.desktop_rig import DEFAULT, ROOT_PATH
from EndToEnd.support.harness import PASSWORD, PATIENCE, PIN, RELEASE, finish, reopen, wait_until

ASK_FOR_KEY = f"""
import ctypes, sys
library, key = ctypes.CDLL("{RELEASE}/libmortise.so.0"), ctypes.create_string_buffer(32)
print(*[library.mortise_key(sys.argv[1].encode(), 0, None, key) for _ in range(int(sys.argv[2]))], key.raw.hex())
"""


@pytest.fixture
def locked(desktop, vault):
    vault.run("put", "mail", input=b"hunter2")
    desktop.item = desktop.observer.store(b"secret", name="a")
    vault.run("lock")
    vault.environment["DISPLAY"] = "nowhere"
    return desktop


def test_an_apps_prompt_names_it_shows_a_miss_and_unlocks(locked, vault):
    lookup = subprocess.Popen(["secret-tool", "lookup", "name", "a"], env=vault.environment, stdout=subprocess.PIPE)
    window = locked.window()
    assert f'"secret-tool" (pid {lookup.pid}' in window.text and window.settings["SETPROMPT"] == "Password:"
    window.answer("100% wrong")
    window = locked.window()
    assert "wrong" in window.error.lower()
    window.answer(PASSWORD)
    assert lookup.communicate(timeout=PATIENCE)[0] == b"secret" and vault.state() == "unlocked"


def test_misses_end_in_a_message_that_shows_the_delay(locked):
    with locked.app().unlocking() as outcome:
        for _ in range(3):
            locked.window().answer("not the password")
        assert outcome() == (True, [])
    message = locked.window()
    assert message.kind == "MESSAGE" and "second" in message.text


def test_it_offers_the_pin_and_then_the_password(locked, vault):
    vault.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    with locked.app().unlocking(locked.item) as outcome:
        window = locked.window()
        assert window.settings["SETPROMPT"] == "PIN:"
        window.answer("000000")
        window = locked.window()
        assert "tries left" in window.text
        window.answer(PASSWORD)
        assert outcome() == (False, [locked.item])


def test_the_request_for_a_touch_closes_when_the_key_is_touched(locked, vault, plug_key):
    key = plug_key()
    vault.run("factor", "add", "fido2", secret=PASSWORD)
    key.control("touch off")
    with locked.app().unlocking() as outcome:
        window = locked.window()
        assert "Touch your security key" in window.text
        window.answer(None)
        assert outcome() == (True, [])
    with locked.app().unlocking() as outcome:
        window = locked.window()
        key.control("touch on")
        window.await_closing()
        assert outcome() == (False, [DEFAULT])


@pytest.mark.parametrize("answer", [PASSWORD, None])
def test_ten_apps_and_ten_commands_that_ask_at_once_get_one_prompt(locked, vault, answer):
    with contextlib.ExitStack() as stack:
        outcomes = [stack.enter_context(locked.app().unlocking()) for _ in range(10)]
        window = locked.window()
        commands = [vault.start("get", "mail") for _ in range(10)]
        threads = f"/proc/{vault.agent_pid()}/task"
        # Its main thread, and one for each request that waits. An idle thread has ended before the second look.
        wait_until(
            lambda: len(os.listdir(threads)) == 12 and not locked.has_new_window and len(os.listdir(threads)) == 12
        )
        window.answer(answer)
        assert [outcome()[0] for outcome in outcomes] == [answer is None] * 10
    assert {(result.returncode, result.stdout) for result in map(finish, commands)} == {
        (0, b"hunter2") if answer else (130, b"")
    }
    assert not locked.has_new_window


def test_an_app_whose_prompt_was_cancelled_cannot_bring_it_straight_back(locked):
    app = locked.app()
    with app.unlocking() as outcome:
        locked.window().answer(None)
        assert outcome()[0]
    with app.unlocking() as outcome:
        assert outcome()[0] and not locked.has_new_window
    with locked.app().unlocking() as outcome:
        locked.window().answer(PASSWORD)
        assert not outcome()[0]


def test_the_portal_prompts_and_rests_each_sandboxed_app_by_itself(locked):
    portal = locked.app()

    def ask(name, *answers):
        person = threading.Thread(target=lambda: [locked.window().answer(answer) for answer in answers])
        person.start()
        with open(os.devnull, "wb") as sink:
            method = "org.freedesktop.impl.portal.Secret.RetrieveSecret"
            response, _ = portal.call("/org/freedesktop/portal/desktop", method, "osha{sv}", "/request", name, sink, {})
        person.join()
        return response

    assert [ask("org.example.One", None), ask("org.example.One"), ask("org.example.Two", PASSWORD)] == [1, 1, 0]


def test_a_prompt_closes_when_it_is_dismissed_abandoned_or_needless(locked, vault):
    app = locked.app()
    with app.unlocking() as outcome:
        window = locked.window()
        app.call(app.prompt, "Prompt.Dismiss")
        window.await_closing()
        assert outcome()[0]
    command = vault.start("get", "mail")
    window = locked.window()
    command.kill()
    finish(command)
    window.await_closing()
    with app.unlocking() as outcome:
        window = locked.window()
        reopen(vault)
        window.await_closing()
        assert not outcome()[0]


def test_it_carries_on_when_the_agent_restarts(locked, vault):
    for _ in range(2):
        vault.kill_agent()
        with locked.app().unlocking() as outcome:
            locked.window().answer(PASSWORD)
            assert not outcome()[0]
    vault.run("agent", "stop")
    assert not locked.has_new_window and vault.agent_pid() is None
    command = vault.start("get", "mail")
    locked.window().answer(PASSWORD)
    assert finish(command).stdout == b"hunter2"


def test_a_command_prompts_only_with_a_display_the_service_and_leave(locked, vault):
    command = vault.start("export")
    locked.window().answer(PASSWORD)
    assert b"hunter2" in finish(command).stdout and vault.state() == "locked"
    vault.environment["MORTISE_NO_PROMPT"] = "1"
    vault.run("get", "mail", status=9)
    del vault.environment["MORTISE_NO_PROMPT"], vault.environment["DISPLAY"]
    vault.run("get", "mail", status=9)
    vault.environment["WAYLAND_DISPLAY"] = "nowhere"
    locked.stop()
    for words in [("get", "mail"), ("key", "get", "notes", "--hex"), ("unlock",)]:
        vault.run(*words, status=9)
    assert not locked.has_new_window
    reopen(vault)
    vault.run("unlock", status=9)


def test_libmortise_prompts_through_it_and_a_programs_text_stays_text(desktop, vault):
    name = "<b>100%0A</b> key"
    vault.run("key", "create", name, "--lifetime", "fresh")
    program = vault.scratch / "a\n%0Ab"
    shutil.copy(os.path.realpath(sys.executable), program)

    def ask(times):
        return subprocess.Popen(
            [program, "-c", ASK_FOR_KEY, name, str(times)], env=vault.environment, stdout=subprocess.PIPE
        )

    asker = ask(1)
    window = desktop.window()
    assert f'"{name}"' in window.text and "%0Ab" in window.text and "a\n" not in window.text
    window.answer(PASSWORD)
    assert finish(asker).stdout == b"0 " + vault.run("key", "get", name, "--hex", secret=PASSWORD).stdout
    asker = ask(2)
    desktop.window().answer(None)
    assert finish(asker).stdout.startswith(b"130 130") and not desktop.has_new_window


def test_a_collection_is_made_after_its_prompt(locked):
    app = locked.app()
    _, prompt = app.call(ROOT_PATH, "Service.CreateCollection", "a{sv}s", {}, "work")
    with app.listening(member="Completed") as receive:
        app.call(prompt, "Prompt.Prompt", "s", "")
        locked.window().answer(PASSWORD)
        assert receive()[1:] == (False, ("o", app.call(ROOT_PATH, "Service.ReadAlias", "s", "work")[0]))


def test_a_missing_pinentry_is_named(session, vault):
    vault.environment |= {"MORTISE_PINENTRY": "/nowhere/pinentry", "DISPLAY": "nowhere"}
    session.start()
    vault.run("lock")
    assert "pinentry" in vault.fails("unavailable", "ls")["message"]


def test_debians_pinentry_takes_the_password_under_xvfb(session, vault):
    reading, writing = os.pipe()
    with subprocess.Popen(["Xvfb", "-displayfd", str(writing), "-nolisten", "tcp"], pass_fds=[writing]) as server:
        try:
            os.close(writing)
            with open(reading) as number:
                vault.environment |= {"DISPLAY": f":{number.readline().strip()}", "MORTISE_PINENTRY": "pinentry-gtk-2"}
            session.start()
            vault.run("lock")
            command = vault.start("ls")
            window = session.run("xdotool", "search", "--sync", "--onlyvisible", "--name", "Mortise").split()[0]
            session.run("xdotool", "windowfocus", "--sync", window)
            session.run("xdotool", "type", PASSWORD)
            session.run("xdotool", "key", "Return")
            assert finish(command).returncode == 0
        finally:
            server.terminate()
