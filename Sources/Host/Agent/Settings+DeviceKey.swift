import MortiseCore
import MortiseWire

extension Settings {
    /// What keeps a new device key. A TPM that is there but does not work is an error, never a reason for software.
    func protection(for request: Request) -> DeviceProtection {
        tpm.isConfigured && !request.has(.softwareKey) ? .tpm : .software
    }

    /// Throws unless a vault that has lost its device key may be given the one that `recover` would choose.
    func checkRecovery(of status: VaultStatus, for request: Request) throws {
        guard status.state == .unavailable else { return }
        try checkNewDeviceKey()
        guard status.protection != .software, !tpm.isConfigured, !request.has(.softwareKey) else { return }
        throw MortiseError.leavingHardware
    }
}
