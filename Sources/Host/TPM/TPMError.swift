import MortiseEngine

/// Why a TPM cannot be used. Only ``cleared`` is permanent.
enum TPMError: Error, Equatable {
    case notConfigured
    case noLibrary
    case badAddress
    case absent
    case notPermitted
    case busy
    case timedOut
    case notStarted
    case inFailureMode
    case disabled
    case ownerPassword
    case full
    case noStorageKey
    case noRetryLimit
    case cleared
    case unexpected(ResponseCode)

    /// Classifies a response code that no caller has handled.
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

    /// The error to show to the user. `address` is the TCTI string that was tried.
    func explained(at address: String) -> any Error {
        let message = message(at: address)
        return switch self {
        case .cleared: DeviceKeyError.lost("\(message) \(advice)")
        case .busy, .noRetryLimit: MortiseError(.unavailable, message, remedy: .advice(advice))
        default: MortiseError(.unavailable, message, remedy: .advice(advice), cause: .deviceKeyUnavailable)
        }
    }

    private func message(at address: String) -> String {
        let tpm = "The TPM at \(address.quoted)"
        return switch self {
        case .notConfigured:
            "This takes a TPM, and none is in use: there is no \(Address.usual), or the agent was started with MORTISE_TPM=none."
        case .noLibrary: "\(tpm) cannot be used, since the TPM software stack is not installed."
        case .badAddress: "\(address.quoted) does not name a TPM in a way that is understood here."
        case .absent: "\(tpm) is absent."
        case .notPermitted: "\(tpm) is there, but this user has no permission to open it."
        case .busy: "\(tpm) is busy, or was reset in the middle of a request."
        case .timedOut:
            "\(tpm) is too slow, or hangs: it gave no answer in \(Limits.Wait.tpm.secondsRoundedUp) seconds."
        case .notStarted: "\(tpm) has not been started."
        case .inFailureMode: "\(tpm) is in failure mode."
        case .disabled: "\(tpm) has its storage hierarchy disabled."
        case .ownerPassword:
            "\(tpm) has an owner password, so nothing new can be put in it: no vault, PIN or storage key."
        case .full: "\(tpm) is full: it has no room for another NV index, which a first vault and each PIN need."
        case .noStorageKey: "\(tpm) has other keys at both places where its storage key could be."
        case .noRetryLimit: "\(tpm) cannot count a PIN's misses, as some older chips cannot."
        case .cleared: "\(tpm) is not the one that the vault is bound to, or it has been cleared since."
        case .unexpected(let code): "\(tpm) failed a command, with the code \(code.value.hexLiteral)."
        }
    }

    private var advice: String {
        switch self {
        case .notConfigured:
            "Turn it on in the firmware's settings. After changing MORTISE_TPM, restart the agent: `mortise agent stop`."
        case .noLibrary: "Install libtss2-esys and libtss2-tctildr."
        case .badAddress:
            "Give a TCTI string such as \"device:\(Address.usual)\" or \"swtpm:path=/full/path\", and restart the agent."
        case .absent:
            "Turn it on in the firmware's settings, or start its simulator. Nothing is lost, and it works again once it is back."
        case .notPermitted:
            "Use the system agent. Or join the group that owns it, usually with `sudo usermod -aG tss \"$USER\"`, "
                + "log in again and restart the agent."
        case .busy: "Try again in a moment. If it stays so, see which other program uses it."
        case .timedOut: "Try again later, or restart the machine."
        case .notStarted: "Restart the machine. A simulator needs `tpm2_startup -c`."
        case .inFailureMode: "Turn the machine off and on again. Do not clear the TPM."
        case .disabled: "Restart the machine, or enable it in the firmware's settings. Do not clear the TPM."
        case .ownerPassword:
            "Remove that with `tpm2_changeauth -c owner -p PASSWORD`, try again, and then set it anew with `tpm2_changeauth -c owner PASSWORD`."
        case .full: "Remove a PIN, or an index that is no longer used; `tpm2_nvreadpublic` lists them."
        case .noStorageKey: "Free \(StorageKey.places[1].hexLiteral) with `tpm2_evictcontrol`, if nothing needs it."
        case .noRetryLimit: "Update its firmware, or use a security key instead."
        case .cleared: "If the agent is only set to the wrong one, correct that instead of recovering."
        case .unexpected(let code): "Try again. `tpm2_rc_decode \(code.value.hexLiteral)` says what that means."
        }
    }
}

extension UInt32 {
    /// A handle or a code, as tpm2-tools write it.
    var hexLiteral: String { "0x" + String(self, radix: 16) }
}
