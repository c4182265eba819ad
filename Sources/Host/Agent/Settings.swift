import Glibc
import MortiseCore
import MortiseTPM
import MortiseWire

/// What the agent is started with. No client can change any of it.
struct Settings: Sendable {
    private static let file = "/etc/mortise/agent.json"

    let isSystem: Bool
    let layout: Layout
    /// Where security keys are sought. Nil for all USB keys.
    let securityKeys: [String]?
    let tpm: TPM
    /// Nil in a personal agent.
    let quotaManager: QuotaManager?
    /// The administrator's policy for new vaults, or why none may be made. Existing vaults open in either case.
    private let newVaults: Result<Policy, MortiseError>
    /// An unreadable settings file might name an authority, so that error forbids all new vaults.
    let namedAuthority: Result<NamedAuthority?, MortiseError>

    init(isSystem: Bool) throws {
        guard !isSystem || geteuid() == 0 else {
            throw MortiseError(
                .refused, "The system agent must run as root.", advice: "Leave out --system for a personal one.")
        }
        self.isSystem = isSystem
        layout = try Layout.overridden() ?? (isSystem ? .system : .personal())
        securityKeys = environment("MORTISE_FIDO2_DEVICES")?.split(separator: ",").map(String.init)
        let members = Result(catching: Self.readFile)
        newVaults = Result { try Self.policy(among: members.get()) }.mapError { MortiseError($0) }
        namedAuthority = Result { [newVaults] in
            _ = try newVaults.get()
            return try NamedAuthority(among: members.get(), of: Self.file)
        }.mapError { MortiseError($0) }
        let named = (try? members.get())?.first { $0.0 == "tpm" }.flatMap { try? Self.tcti(in: $0.1) }
        let place: TPM.Place =
            (environment("MORTISE_TPM") ?? named).map { $0 == "none" ? .nowhere : .tcti($0) } ?? .usual
        tpm = TPM(at: place, folder: "\(layout.device)/tpm")
        let quotas = (try? members.get())?.first { $0.0 == "quotas" }.flatMap { try? Quotas($0.1) }
        quotaManager = isSystem ? QuotaManager(quotas ?? Quotas(), folder: layout.vaults) : nil
    }

    private static func readFile() throws -> [(String, SettingsValue)] {
        let contents = try Files.read(file, upTo: Limits.policyFileBytes + 1)
        return try contents?.withExposedBytes { try SettingsValue(file: $0, called: file) }.members() ?? []
    }

    private static func tcti(in value: SettingsValue) throws -> String {
        try value.parse("a TCTI string or \"none\"") { $0.isEmpty ? nil : $0 }
    }

    private static func policy(among members: [(String, SettingsValue)]) throws -> Policy {
        var policy = Policy()
        for (key, value) in members {
            switch key {
            case "policy": policy = try Policy(value)
            case "quotas": _ = try Quotas(value)
            case "tpm": _ = try tcti(in: value)
            case "authority", "authorityKey": break
            default: throw value.unknown(among: ["authority", "authorityKey", "policy", "quotas", "tpm"])
            }
        }
        return policy
    }

    /// Throws unless a personal vault may be given a new device key. Returns the default policy for a new vault.
    @discardableResult
    func checkNewDeviceKey() throws -> Policy {
        guard try namedAuthority.get() == nil else {
            throw MortiseError(
                .refused, "\(Self.file) names an authority, so personal vaults are not allowed.",
                advice: "Run `mortise init` for a managed one.")
        }
        return try newVaults.get()
    }
}
