#!/usr/bin/env bash
# A tour of Mortise: the real programs, in a scratch folder that is removed afterwards. Run it with `make tour`.
# With KEY=usb it uses a security key that is plugged in, and otherwise a software one.
# It uses this machine's TPM if it may, and frees what it took there; otherwise, or with TPM=swtpm, a simulator.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
cd "$scratch"
export PATH="$root/.build/release:$PATH" MORTISE_HOME="$scratch/laptop"
export DBUS_SYSTEM_BUS_ADDRESS="unix:path=$scratch/bus"
started=()

tidy() {
    if [ -S "$scratch/laptop/agent.sock" ]; then
        MORTISE_HOME="$scratch/laptop" mortise destroy --yes >/dev/null 2>&1 || true
    fi
    MORTISE_HOME="$scratch/other" mortise agent stop 2>/dev/null || true
    for pid in "${started[@]}"; do kill "$pid" 2>/dev/null || true; done
    wait
    rm -rf "$scratch"
}
trap tidy EXIT

bold='' plain=''
if [ -t 1 ]; then bold=$'\e[1m' plain=$'\e[0m'; fi

say() { printf '\n%s%s%s\n' "$bold" "$*" "$plain"; }

# Shows a command line, runs it, and ends the tour unless its exit status is $1.
expect() {
    local status=0
    printf '  $ %s\n' "$2"
    (eval "$2") 2>&1 | sed -u -e 's/^/    /' -e "\$a\\" || status=$?
    if [ "$status" != "$1" ]; then
        echo "The tour expected exit status $1 there, and got $status." >&2
        exit 1
    fi
}

run() { expect 0 "$1"; }

await_socket() {
    for _ in $(seq 200); do
        if [ -S "$1" ]; then return; fi
        sleep 0.05
    done
    echo "Nothing came to listen at $1." >&2
    exit 1
}

# Starts a simulated TPM, and has the next agent use it.
simulate_tpm() {
    mkdir "$1"
    swtpm socket --tpm2 --tpmstate "dir=$1" --flags not-need-init,startup-clear \
        --server "type=unixio,path=$scratch/$1/tpm" --ctrl "type=unixio,path=$scratch/$1/tpm.ctrl" 2>/dev/null &
    started+=($!)
    await_socket "$1/tpm"
    await_socket "$1/tpm.ctrl"
    export MORTISE_TPM="swtpm:path=$scratch/$1/tpm"
}

if [ -w /dev/tpmrm0 ] && [ "${TPM:-}" != swtpm ]; then
    tpm="this machine's"
    export MORTISE_TPM=device:/dev/tpmrm0
else
    tpm="a simulator, swtpm, in place of a real chip"
    simulate_tpm chip
fi

case "${KEY:-software}" in
software)
    key="a software one; \`make tour KEY=usb\` uses yours"
    export MORTISE_FIDO2_DEVICES="unix:$scratch/key"
    /usr/bin/python3 -B "$root/Tests/SoftKey/softkey.py" serve "$scratch/key" >/dev/null &
    started+=($!)
    await_socket "$scratch/key"
    ;;
usb)
    key="the one that is plugged in; nothing is stored on it"
    ;;
*)
    echo "KEY is software or usb." >&2
    exit 2
    ;;
esac

# PAM trusts only an agent that runs as root.
if [ "$(id -u)" = 0 ]; then mortised --system & else mortised & fi
started+=($!)
await_socket "$MORTISE_HOME/agent.sock"

echo 'correct horse battery' >password
echo 'a brand new password' >new-password
echo 480617 >pin
echo 000000 >wrong-pin
echo '{"requireHardwareKey": true, "pinTries": 2}' >policy.json
echo "This runs in $scratch, which is removed afterwards. Files answer the prompts; without them, Mortise asks you."
echo "The TPM is $tpm."

say "1. Make a vault that is bound to the TPM. Its policy gives a PIN two tries."
run 'mortise init --policy policy.json --new-secret-file password >recovery-key'
run 'cat recovery-key'

say "2. Store a secret."
run 'printf %s hunter2 | mortise put mail'

say "3. Enrol a PIN, and a security key: $key."
run 'mortise factor add pin --secret-file password --new-secret-file pin'
run 'mortise factor add fido2 --label "Blue key" --secret-file password'

say "4. Lock it. The key that opens the records is now nowhere in memory."
run 'mortise lock'
run 'mortise status'

say "5. Tap the key."
run 'mortise unlock --with fido2'
run 'mortise get mail'

if [ "$(id -u)" = 0 ]; then
    say "6. Log in through PAM with a tap, which unlocks the vault too. The PAM stack is the tour's own."
    mkdir pam.d
    ln -s "$root/.build/release/pam_mortise.so" "$root/examples/pam_login.py" .
    echo "auth required $scratch/pam_mortise.so login with=fido2 socket=$MORTISE_HOME/agent.sock" >pam.d/tour
    echo "auth required pam_deny.so" >pam.d/other
    run 'mortise lock'
    run "mortise login enable $(id -un)"
    run "/usr/bin/python3 pam_login.py pam.d tour $(id -un)"
    run 'mortise get mail'
else
    say "6. Logging in through PAM is skipped: the module trusts only an agent that runs as root."
    echo "  To see it, run: sudo examples/tour.sh"
fi

say "7. Lose the PIN, whose misses the TPM counts. Its last miss destroys its wrapper, and no other."
run 'mortise lock'
expect 3 'mortise unlock --with pin --secret-file wrong-pin'
expect 3 'mortise unlock --with pin --secret-file wrong-pin'
expect 7 'mortise unlock --with pin --secret-file pin'
run 'mortise unlock --secret-file password'

say "8. Copy all of its files to a machine with another (simulated) TPM. Even the right password is no use there."
slot=$(ls laptop/vaults)
run "mkdir -p other/vaults other/device && cp -r laptop/vaults/$slot other/vaults/personal"
run "cp -r laptop/device/$slot other/device/personal && cp -r laptop/device/tpm other/device"
simulate_tpm other-chip
export MORTISE_HOME="$scratch/other"
expect 7 'mortise unlock --secret-file password'

say "9. Recover it there, with the recovery key."
run 'mortise recover --secret-file recovery-key --new-secret-file new-password'
run 'mortise get mail'

say "That is the tour. For a vault of your own: .build/release/mortise init"
