import MortiseBase

extension Option {
    static let with = Option("--with", "WAY", "The way to use, by kinds, IDs or labels: pin, fido2+password")
    static let secretFile = Option(
        "--secret-file", "FILE", "Answer prompts from FILE, one line each; - is standard input")
    static let newSecretFile = Option(
        "--new-secret-file", "FILE", "Answer the prompts for a new secret from FILE, one line each")
    static let recoveryFile = Option("--recovery-file", "FILE", "Write the recovery key to FILE, which must be new")
    static let policy = Option("--policy", "FILE", "Set the policy keys that FILE gives; see `mortise help policy set`")
    static let softwareKey = Option("--software-key", nil, "Keep the device key in a file, and not in a TPM")
    static let screen = Option("--screen", nil, "Lock as a screen lock does: session keys and folders stay")
    static let dropFactors = Option("--drop-factors", nil, "Keep no factor but the recovery key")
    static let authority = Option("--authority", "URL", "Make a managed vault, with this authority")
    static let authorityKey = Option(
        "--authority-key", "KEY", "The key that the authority's answers must be signed with")
    static let account = Option("--account", "NAME", "The account at the authority; by default, your login name")
    static let reset = Option("--reset", nil, "Make the vault anew from the authority's data")
    static let label = Option("--label", "LABEL", "A name of your own for the factor")
    static let option = Option("--option", "KEY=VALUE", "An option of the factor; may be repeated", isRepeatable: true)
    static let ifAbsent = Option("--if-absent", nil, "Fail rather than replace a value")
    static let allowEmpty = Option("--allow-empty", nil, "Store the input even if it is empty")
    static let force = Option("--force", nil, "Change even one of Mortise's own records or keys, under mortise/")
    static let reveal = Option("--reveal", nil, "Show every value, passwords too")
    static let ifUnlocked = Option("--if-unlocked", nil, "List nothing, rather than prompt or start an agent")
    static let previous = Option("--previous", "N", "Use a former version; 1 is the one before the last change")
    static let deleted = Option("--deleted", nil, "List what was removed, and can be brought back")
    static let recursive = Option("-r", nil, "Act on every record whose name starts with the prefix given")
    static let all = Option("--all", nil, "Purge every record and document")
    static let into = Option("--into", "DIR", "Write a dated backup into DIR, if anything has changed")
    static let keep = Option("--keep", "N", "How many of this vault's backups to keep there")
    static let verify = Option("--verify", nil, "Read the backup through with the recovery key, and write nothing")
    static let offset = Option("--offset", "N", "Start after this many bytes")
    static let length = Option("--length", "N", "How many characters to generate, or bytes to print")
    static let named = Option("--named", nil, "Give CMD a private temporary file with the document's extension")
    static let dryRun = Option("--dry-run", nil, "Say what would be done, and change nothing")
    static let encoding = Option(
        "--encoding", "NAME", "The file's encoding, if it is not UTF-8: WINDOWS-1252, SHIFT_JIS")
    static let generate = Option("--generate", nil, "Store a new random password, and read nothing")
    static let alphabet = Option("--alphabet", "CHARACTERS", "The characters to draw from, such as a-z0-9")
    static let code = Option("--code", nil, "Give the current one-time code, and not the key")
    static let clip = Option("--clip", nil, "Copy it to the clipboard for 45 seconds, and print nothing")
    static let env = Option(
        "--env", "VAR[:FIELD]=NAME", "Set VAR to a field of the record NAME; may be repeated", isRepeatable: true)
    static let yes = Option("--yes", nil, "Really erase it")
    static let wrongSecret = Option("--try-wrong-secret", nil, "Also give one wrong answer, which costs a device a try")
    static let trace = Option("--trace", nil, "Show each line of the protocol, with secrets starred out")
    static let language = Option("--language", "LANGUAGE", "The plugin's language: python, sh or swift")
    static let source = Option("--source", "PATH|URL", "For Swift: Mortise's source folder, or its git repository")
    static let lifetime = Option("--lifetime", "LIFETIME", "When the key is given: unlocked, session or fresh")
    static let hex = Option("--hex", nil, "Print 64 hexadecimal digits and a line ending")
    static let move = Option("--move", nil, "Encrypt a directory that has files, by copying them")
    static let home = Option("--home", "USER", "As root, act on the home of this user, who is logged out")
    static let wait = Option("--wait", nil, "With --home, wait until the user has logged out")
    static let keyFile = Option("--key-file", "FILE", "Read the disk's passphrase, or the folder's own key, from FILE")
    static let abandonFolders = Option("--abandon-folders", nil, "Go on even though folders or keys would be lost")
    static let user = Option("--user", "NAME", "As root, act on this user's vault")

    /// The options of a command that needs a proof.
    static let proof: [Option] = [.with, .secretFile]

    /// The options that name an account at an authority.
    static let managed: [Option] = [.authority, .authorityKey, .account]
}

extension Invocation {
    /// The value of an option that counts from 1, checked before the person is asked to unlock.
    func count(_ option: Option) throws -> String? {
        guard let text = self[option] else { return nil }
        guard let number = Int(text), number > 0 else {
            throw MortiseError(
                .badInput, "\(option.name) takes a number of 1 or more, and \(text.quoted) is not one.",
                advice: "Use digits alone, such as 2.")
        }
        return text
    }
}
