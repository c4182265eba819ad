import MortiseEngine

/// What stands between Mortise and a TPM. Only ``cleared`` is for good.
enum Fault: Error, Equatable {
    case notConfigured
    case noLibrary
    case badAddress
    case absent
    case notPermitted
    case busy
    case silent
    case notStarted
    case inFailureMode
    case disabled
    case ownerPassword
    case full
    case noStorageKey
    case noRetryLimit
    case cleared
    case unexpected(ResponseCode)

    /// The meaning of a code that the caller had no use for.
    init(_ code: ResponseCode) {
        self =
            switch code.reason {
            case .initialize: .notStarted
            case .failure: .inFailureMode
            case .hierarchy, .disabled: .disabled
            case .nvSpace: .full
            default: code.isWarning ? .busy : .unexpected(code)
            }
    }

    /// The error for people. `address` is where the TPM was sought.
    func explained(at address: String) -> any Error {
        let tpm = "The TPM at \(address.quoted)"
        func error(_ message: String, _ advice: String) -> MortiseError {
            MortiseError(.unavailable, message, remedy: .deviceTrouble(advice), cause: .deviceKeyUnavailable)
        }
        switch self {
        case .notConfigured:
            return error(
                "This takes a TPM, and none is in use: there is no \(Address.usual), or the agent was started with MORTISE_TPM=none.",
                "Turn it on in the firmware's settings. After changing MORTISE_TPM, restart the agent: `mortise agent stop`."
            )
        case .noLibrary:
            return error(
                "\(tpm) cannot be used, since the TPM software stack is not installed.",
                "Install libtss2-esys and libtss2-tctildr.")
        case .badAddress:
            return error(
                "\(address.quoted) does not name a TPM in a way that is understood here.",
                "Give a TCTI string such as \"device:\(Address.usual)\" or \"swtpm:path=/full/path\", and restart the agent."
            )
        case .absent:
            return error(
                "\(tpm) is absent.",
                "Turn it on in the firmware's settings, or start its simulator. Nothing is lost, and it works again once it is back."
            )
        case .notPermitted:
            return error(
                "\(tpm) is there, but this user has no permission to open it.",
                "Use the system agent. Or join the group that owns it, usually with `sudo usermod -aG tss \"$USER\"`, "
                    + "log in again and restart the agent.")
        case .busy:
            return MortiseError(
                .unavailable, "\(tpm) is busy, or was reset in the middle of a request.",
                remedy: .advice("Try again in a moment. If it stays so, see which other program uses it."))
        case .silent:
            return error(
                "\(tpm) is too slow, or hangs: it gave no answer in \(Limits.Wait.tpm.secondsRoundedUp) seconds.",
                "Try again later, or restart the machine.")
        case .notStarted:
            return error(
                "\(tpm) has not been started.", "Restart the machine. A simulator needs `tpm2_startup -c`.")
        case .inFailureMode:
            return error("\(tpm) is in failure mode.", "Turn the machine off and on again. Do not clear the TPM.")
        case .disabled:
            return error(
                "\(tpm) has its storage hierarchy disabled.",
                "Restart the machine, or enable it in the firmware's settings. Do not clear the TPM.")
        case .ownerPassword:
            return error(
                "\(tpm) has an owner password, so nothing new can be put in it: no vault, PIN or storage key.",
                "Remove that with `tpm2_changeauth -c owner -p PASSWORD`, try again, and then set it anew with `tpm2_changeauth -c owner PASSWORD`."
            )
        case .full:
            return error(
                "\(tpm) is full: it has no room for another NV index, which a first vault and each PIN need.",
                "Remove a PIN, or an index that is no longer used; `tpm2_nvreadpublic` lists them.")
        case .noStorageKey:
            return error(
                "\(tpm) has other keys at both places where its storage key could be.",
                "Free \(StorageKey.places[1].spelled) with `tpm2_evictcontrol`, if nothing needs it.")
        case .noRetryLimit:
            return MortiseError(
                .unavailable, "\(tpm) cannot count a PIN's misses, as some older chips cannot.",
                remedy: .advice("Update its firmware, or use a security key instead."))
        case .cleared:
            return DeviceKeyError.lost(
                "\(tpm) is not the one that the vault is bound to, or it has been cleared since. "
                    + "If the agent is only set to the wrong one, correct that instead of recovering.")
        case .unexpected(let code):
            return error(
                "\(tpm) failed a command, with the code \(code.value.spelled).",
                "Try again. `tpm2_rc_decode \(code.value.spelled)` says what that means.")
        }
    }
}

extension UInt32 {
    /// A handle or a code, as tpm2-tools write it.
    var spelled: String { "0x" + String(self, radix: 16) }
}
