/// Every option of every command.
enum Option: String, Sendable {
    case with = "--with"
    case secretFile = "--secret-file"
    case newSecretFile = "--new-secret-file"
    case recoveryFile = "--recovery-file"
    case policy = "--policy"
    case softwareKey = "--software-key"
    case screen = "--screen"
    case dropFactors = "--drop-factors"
    case authority = "--authority"
    case authorityKey = "--authority-key"
    case account = "--account"
    case reset = "--reset"
    case label = "--label"
    case option = "--option"
    case ifAbsent = "--if-absent"
    case allowEmpty = "--allow-empty"
    case force = "--force"
    case reveal = "--reveal"
    case ifUnlocked = "--if-unlocked"
    case previous = "--previous"
    case deleted = "--deleted"
    case recursive = "-r"
    case all = "--all"
    case into = "--into"
    case keep = "--keep"
    case verify = "--verify"
    case offset = "--offset"
    case length = "--length"
    case named = "--named"
    case dryRun = "--dry-run"
    case encoding = "--encoding"
    case generate = "--generate"
    case alphabet = "--alphabet"
    case code = "--code"
    case clip = "--clip"
    case env = "--env"
    case yes = "--yes"
    case wrongSecret = "--try-wrong-secret"
    case user = "--user"
    case json = "--json"
    case help = "--help"
    case version = "--version"

    /// What a command that needs a proof takes.
    static let proof: [Option] = [.with, .secretFile]

    /// What names an account at an authority.
    static let managed: [Option] = [.authority, .authorityKey, .account]

    /// What help calls its value. Nil if it takes none.
    var value: String? {
        switch self {
        case .with: "WAY"
        case .secretFile, .newSecretFile, .policy: "FILE"
        case .recoveryFile: "FILE"
        case .label: "LABEL"
        case .option: "KEY=VALUE"
        case .user, .account, .encoding: "NAME"
        case .authority: "URL"
        case .authorityKey: "KEY"
        case .offset, .length, .previous, .keep: "N"
        case .into: "DIR"
        case .alphabet: "CHARACTERS"
        case .env: "VAR[:FIELD]=NAME"
        case .softwareKey, .reset, .ifAbsent, .named, .dryRun, .generate, .code, .clip, .yes, .wrongSecret: nil
        case .screen, .dropFactors, .json, .help, .version: nil
        case .allowEmpty, .force, .reveal, .ifUnlocked, .deleted, .recursive, .all, .verify: nil
        }
    }

    var summary: String {
        switch self {
        case .with: "The way to use, by kinds, IDs or labels: pin, fido2+password"
        case .secretFile: "Answer prompts from FILE, one line each; - is standard input"
        case .newSecretFile: "Answer the prompts for a new secret from FILE, one line each"
        case .policy: "Set the policy keys that FILE gives; see `mortise help policy set`"
        case .softwareKey: "Keep the device key in a file, and not in a TPM"
        case .screen: "Lock as a screen lock does, for a locker that tells logind nothing"
        case .dropFactors: "Keep no factor but the recovery key"
        case .authority: "Make a managed vault, with this authority"
        case .authorityKey: "The key that the authority's answers must be signed with"
        case .account: "The account at the authority; by default, your login name"
        case .reset: "Make the vault anew from the authority's data"
        case .label: "A name of your own for the factor"
        case .option: "An option of the factor; may be repeated"
        case .ifAbsent: "Fail rather than replace a value"
        case .allowEmpty: "Store the input even if it is empty"
        case .force: "Change even one of Mortise's own records, under mortise/"
        case .reveal: "Show every value, passwords too"
        case .ifUnlocked: "List nothing, rather than prompt or start an agent"
        case .previous: "Use a former version; 1 is the one before the last change"
        case .deleted: "List what was removed, and can be brought back"
        case .recursive: "Act on every record whose name starts with the prefix given"
        case .all: "Purge every record and document"
        case .into: "Write a dated backup into DIR, if anything has changed"
        case .keep: "How many of this vault's backups to keep there"
        case .verify: "Read the backup through with the recovery key, and write nothing"
        case .recoveryFile: "Write the recovery key to FILE, which must be new"
        case .generate: "Store a new random password, and read nothing"
        case .length: "How many characters to generate, or bytes to print"
        case .alphabet: "The characters to draw from, such as a-z0-9"
        case .code: "Give the current one-time code, and not the key"
        case .clip: "Copy it to the clipboard for 45 seconds, and print nothing"
        case .env: "Set VAR to a field of the record NAME; may be repeated"
        case .wrongSecret: "Also give one wrong answer, which costs a device a try"
        case .offset: "Start after this many bytes"
        case .named: "Give CMD a private temporary file with the document's extension"
        case .dryRun: "Say what would be done, and change nothing"
        case .encoding: "The file's encoding, if it is not UTF-8: WINDOWS-1252, SHIFT_JIS"
        case .yes: "Really erase it"
        case .user: "As root, act on this user's vault"
        case .json: "Print one JSON document, on failure too"
        case .help: "Show help"
        case .version: "Show the version"
        }
    }
}
