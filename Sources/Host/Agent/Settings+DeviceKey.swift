import MortiseCore
import MortiseWire

extension Settings {
    /// What keeps a new device key. A TPM that is there but does not work is an error, never a reason for software.
    func protection(for request: Request) -> DeviceProtection {
        tpm.isConfigured && !request.has(.softwareKey) ? .tpm : .software
    }

    /// Throws unless a vault that has lost its device key may be given the one that `recover` would choose.
    func checkRecovery(of status: VaultStatus, for request: Request) throws {
        guard status.state == .unavailable || status.remedy != nil, status.managed == nil, status.remedy != .resetCache
        else { return }
        try checkNewDeviceKey()
        guard status.protection != .software, !tpm.isConfigured, !request.has(.softwareKey) else { return }
        throw MortiseError.leavingHardware
    }
}

extension MortiseError {
    /// The same, with the other choice named if it is about the TPM and `request` is for a new device key.
    func offeringSoftware(to request: Request) -> MortiseError {
        guard case .deviceTrouble(let advice) = remedy,
            [.provision, .signIn, .restore, .recover, .adopt].contains(request.operation)
        else { return self }
        return MortiseError(code, message, remedy: .advice(advice + " To do without the TPM, add `--software-key`."))
    }
}
