"""A kill gives no guess back. test_faults.py has the kills at each write."""

from EndToEnd.support.harness import PASSWORD, PIN, error_in, finish


def test_a_kill_during_a_guess_does_not_refund_it(home):
    key = home.init(allowSoftwarePIN=True, kdf={"memoryMiB": 64, "passes": 8})
    home.run("factor", "add", "pin", "--with", "recovery", secret=key, new=PIN)
    with home.stretching():
        guess = home.start("unlock", "--with", "pin", "--json", secret="000000")
    home.kill_agent()

    error_in(finish(guess), "unavailable")
    assert home.factor("pin")["triesLeft"] == 9


def test_a_kill_leaves_the_vault_locked_and_its_misses_counted(vault):
    vault.run("factor", "add", "pin", secret=PASSWORD, new=PIN)
    vault.fails("wrongSecret", "unlock", "--with", "pin", secret="000000")
    vault.kill_agent()
    assert vault.state() == "locked"
    assert vault.factor("pin")["triesLeft"] == 9
