#!/usr/bin/env bash
# A tour of Mortise: the real programs, in a scratch folder that is removed afterwards. Run it with `make tour`.
# With KEY=usb it uses a security key that is plugged in, and otherwise a software one.
# It uses this machine's TPM if it may, and frees what it took there; otherwise, or with TPM=swtpm, a simulator.
set -euo pipefail

# Root gets a disk for the folder, which is mounted where no other process sees it.
if [ "$(id -u)" = 0 ] && [ "${1:-}" != --own-mounts ] && unshare --mount true 2>/dev/null; then
    exec unshare --mount "$0" --own-mounts
fi

root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
cd "$scratch"
export PATH="$root/.build/release:$PATH" MORTISE_HOME="$scratch/laptop"
export DBUS_SYSTEM_BUS_ADDRESS="unix:path=$scratch/bus"
started=()

tidy() {
    if [ -S "$scratch/laptop/agent.sock" ]; then
        MORTISE_HOME="$scratch/laptop" mortise destroy --yes --abandon-folders >/dev/null 2>&1 || true
    fi
    for home in other work; do MORTISE_HOME="$scratch/$home" mortise agent stop 2>/dev/null || true; done
    for pid in "${started[@]}"; do kill "$pid" 2>/dev/null || true; done
    wait
    umount --lazy "$scratch/disk" 2>/dev/null || true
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

# Starts the authority on the port $1, where 0 is any that is free, and sets `url` and `server`.
serve() {
    : >authority.log
    mortise-authority --data authority serve --listen "127.0.0.1:$1" 2>authority.log &
    server=$!
    started+=("$server")
    for _ in $(seq 200); do
        if url=$(grep -o 'http://[0-9.:]*' authority.log); then return; fi
        sleep 0.05
    done
    cat authority.log >&2
    exit 1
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
run 'mortise init --policy policy.json --new-secret-file password --recovery-file recovery-key'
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

say "7. Keep a key for another program, which encrypts its own data with it. After a lock, a tap releases it."
run 'mortise key create notes'
run 'mortise key get notes --hex'
run 'mortise lock && mortise key get notes --hex --with fido2'

mkdir disk
if [ "${1:-}" = --own-mounts ] && /sbin/mkfs.ext4 -q -O encrypt disk.img 32M >/dev/null && mount -o loop disk.img disk; then
    say "8. Encrypt a folder, on a small disk of the tour's own. It locks and opens with the vault."
    run 'mkdir disk/Private && echo "Dear diary" >disk/Private/diary.txt'
    run 'mortise folder create disk/Private --move --secret-file password'
    run 'mortise lock && ls disk/Private'
    run 'mortise unlock --with fido2 && cat disk/Private/diary.txt'
else
    say "8. Encrypting a folder is skipped: it takes root to mount a disk for it."
    echo "  To see it, run: sudo examples/tour.sh"
fi

say "9. Lose the PIN, whose misses the TPM counts. Its last miss destroys its wrapper, and no other."
run 'mortise lock'
expect 3 'mortise unlock --with pin --secret-file wrong-pin'
expect 3 'mortise unlock --with pin --secret-file wrong-pin'
expect 7 'mortise unlock --with pin --secret-file pin'
run 'mortise unlock --secret-file password'

say "10. Copy all of its files to a machine with another (simulated) TPM. Even the right password is no use there."
slot=$(ls laptop/vaults)
run "mkdir -p other/vaults other/device && cp -r laptop/vaults/$slot other/vaults/personal"
run "cp -r laptop/device/$slot other/device/personal && cp -r laptop/device/tpm other/device"
simulate_tpm other-chip
export MORTISE_HOME="$scratch/other"
expect 7 'mortise unlock --secret-file password'

say "11. Recover it there, with the recovery key."
run 'mortise recover --secret-file recovery-key --new-secret-file new-password'
run 'mortise get mail'

say "12. Now a managed vault. An organisation starts an authority, with an offline window of ten seconds."
export MORTISE_HOME="$scratch/work"
echo '{"maxOfflineAge": "10s"}' >fleet.json
run 'mortise-authority --data authority init >authority-key'
run 'mortise-authority --data authority policy set fleet.json'
run 'mortise-authority --data authority user add demo --new-secret-file password >totp'
run 'printf %s open-sesame | mortise-authority --data authority record put demo vpn'
serve 0

say "13. Sign in once, with the password and a one-time code."
{
    cat password
    oathtool --totp --base32 "$(sed 's/.*secret=\([A-Z2-7]*\).*/\1/' totp)"
} >sign-in
run "mortise init --authority $url --authority-key \"\$(cat authority-key)\" --account demo --secret-file sign-in"

say "14. Stop the authority. The vault still unlocks, but is read-only."
run 'mortise lock && mortise check-in'
kill "$server"
wait "$server"
run 'mortise unlock --secret-file password && mortise get vpn'
expect 7 'printf %s changed | mortise put vpn'

say "15. Wait for the window to end. The vault drops its keys by itself, and asks for no password."
until mortise status --json | grep -q '"state": "stale"'; do sleep 0.5; done
expect 5 'mortise unlock --secret-file password'

say "16. Start the authority again, and check in."
serve "${url##*:}"
run 'mortise check-in && mortise unlock --secret-file password'

say "17. Revoke the device. At its next check-in, it erases itself."
device=$(mortise status --json | sed 's/.*"device": "\([0-9a-f]*\)".*/\1/')
run "mortise-authority --data authority device revoke $device"
expect 6 'mortise check-in'
expect 6 'mortise get vpn'

say "That is the tour. For a vault of your own: .build/release/mortise init"
