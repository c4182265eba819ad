import MortiseBase

/// What `setup` has found out about the machine and the user's vault. Its steps depend on nothing else.
struct Survey: Equatable {
    enum Service: Equatable {
        /// It is not installed, or nothing here could run it.
        case missing
        case off
        case on
    }

    enum Vault: Equatable {
        case none
        /// A personal agent has it, and the system agent has none.
        case awaitingAdoption
        /// There is none, but the encrypted home holds a backup of one.
        case backedUpInHome
        case locked
        case unlocked
        /// With the reason, and what to do.
        case unusable(String)
    }

    enum HomeEncryption: Equatable {
        case impossible
        case needsFeature(device: String)
        case possible
        /// The command that changes it waits for the logout.
        case awaitingEncryption, awaitingDecryption
        case byMortise
        case byAnother
    }

    var user: String
    var home: String
    var tpm: String?
    var pluggedKeys = 0
    var fileSystem = "unknown"
    var homeEncryption = HomeEncryption.impossible
    var desktop: String?
    /// Whether the machine lists another person's account.
    var hasOtherUsers = false

    var systemAgent = Service.missing
    var loginProfile = Service.missing
    /// Whether PAM has lines of Mortise's that are not the profile `mortise`: the second factor, or lines added by hand.
    var hasOtherLoginLines = false
    /// Whether the files that every login includes have Mortise's `auth` and `session` lines.
    var hasLinesForEveryLogin = false
    /// The script that tries the profile.
    var loginTrial = ""
    var keyring = Service.missing
    var backupTimer = Service.missing

    var vault = Vault.none
    /// The folder of a personal vault that the system agent hides.
    var hiddenVault: String?
    var isManaged = false
    /// Whether one was made that the present recovery key opens.
    var hasBackup = false
    /// Whether the policy lets the password unlock by itself.
    var opensWithPassword = true
    /// Whether a login has found that its password is not the vault's.
    var passwordsDiffer = false
    /// The factors that could log in, which leaves out the password and the recovery key.
    var loginFactors: [FactorStatus] = []
    /// Private keys in ~/.ssh that the vault lacks.
    var newSSHKeys: [String] = []
    var newestBackup: String?

    var backupFolder: String { "\(home)/mortise-backups" }

    var securityKeys: [FactorStatus] { loginFactors.filter { $0.kind == "fido2" } }

    var hasLoginLines: Bool { loginProfile == .on || hasOtherLoginLines }

    /// The rows under "Found".
    var summary: [[String]] {
        let encryption =
            switch homeEncryption {
            case .impossible: "which cannot encrypt your home"
            case .needsFeature, .possible, .awaitingEncryption: "which can encrypt your home"
            case .byMortise, .byAnother, .awaitingDecryption: "and your home is encrypted"
            }
        return [
            ["Account", user], ["TPM", tpm ?? "none, so the device key is a file"],
            ["Security keys", pluggedKeys == 0 ? "none plugged in" : "\(pluggedKeys) plugged in"],
            ["File system", "\(fileSystem), \(encryption)"],
            ["Desktop", desktop ?? "none in this session"],
        ]
    }
}
