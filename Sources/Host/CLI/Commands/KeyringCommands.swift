import Glibc
import MortiseSystem
import MortiseWire

// Either command may be interrupted at any point and run again: the secret is stored before the keyring uses it, and
// removed only after the keyring has stopped using it. Their secret files are for the keyring, and never unlock the
// vault.
extension Command {
    static let keyring = [keyringEnable, keyringDisable]

    static let keyringEnable = Command(
        synopsis: "keyring enable", summary: "Have each login that unlocks the vault open gnome-keyring too",
        options: [.secretFile],
        details: """
            It puts your login keyring under a random secret, kept in the record \(KeyringRecord.name). It asks for
            the keyring's present password, usually your login password, and does not store that. PAM needs the word
            `keyring` on Mortise's session line.
            """,
        examples: ["mortise keyring enable"]
    ) { line in
        let daemon = try KeyringDaemon()
        let client = Client(line, answering: Answers())
        let known = try client.keyringSecret()
        let secret = try known ?? client.makeKeyringSecret()
        // This succeeds if there is no login keyring yet, or if the secret is its password already.
        if try !daemon.changePassword(from: secret, to: secret) {
            let password = try line.ask("Present password of the login keyring", at: .existing, for: daemon)
            guard try daemon.changePassword(from: password, to: secret) else {
                throw MortiseError(
                    .wrongSecret, "That is not the login keyring's password. The keyring is as it was.",
                    advice: "Try again. It may still have an earlier login password.")
            }
        } else if known == nil {
            console.note("There was no login keyring, so one was made. Programs see it from your next login.")
        }
        try client.put(Secret(copying: "yes".utf8), in: KeyringRecord.enabledField)
        console.note(
            "The login keyring now opens with the vault, wherever PAM has `pam_mortise.so keyring`, and no longer "
                + "with your login password.")
        console.note("If it asks, give it `mortise get \(KeyringRecord.name)`. Make a new backup.")
    }

    static let keyringDisable = Command(
        synopsis: "keyring disable", summary: "Put gnome-keyring back under a password", options: [.newSecretFile],
        details: "Give it your login password, and password logins open it as they did before.",
        examples: ["mortise keyring disable"]
    ) { line in
        let daemon = try KeyringDaemon()
        let client = Client(line, answering: Answers())
        guard let secret = try client.keyringSecret() else {
            return console.note("The vault holds no secret for the login keyring.")
        }
        let password = try line.ask("New password for the login keyring", at: .new, for: daemon)
        guard password.count > 0 else {
            throw MortiseError(.badInput, "The password is empty.", advice: "Give your login password.")
        }
        if line[.newSecretFile] == nil {
            let again = try line.ask("Repeat it", at: .new, for: daemon)
            guard password.withExposedBytes({ first in again.withExposedBytes(first.elementsEqual) }) else {
                throw MortiseError(.badInput, "The two entries differ.", advice: "Type the same one twice.")
            }
        }
        guard
            try daemon.changePassword(from: secret, to: password) || daemon.changePassword(from: password, to: password)
        else {
            throw MortiseError(
                .failed, "The login keyring is not under the vault's secret, so it was left as it is.",
                advice: "To stop logins from trying that secret, run `mortise rm --force \(KeyringRecord.name)`.")
        }
        try client.call(Request(.remove, [.name: KeyringRecord.name, .force: ""]))
        console.note("The login keyring is under that password now, and the vault no longer opens it.")
    }
}

extension Client {
    fileprivate func keyringSecret() throws -> Secret? {
        do {
            return try collect(Request(.get, [.name: KeyringRecord.name, .field: KeyringRecord.secretField]))
        } catch let error as MortiseError where error.code == .notFound {
            return nil
        }
    }

    /// 256 bits as the letters a to p, since the keyring takes text, which someone may have to paste.
    fileprivate func makeKeyringSecret() throws -> Secret {
        let secret = try Secret(capacity: 64) { letters in
            try systemCall("get random bytes") { getentropy(letters.start, letters.count) }
            for index in letters.indices { letters[index] = UInt8(ascii: "a") + letters[index] & 0x0f }
            return letters.count
        }
        try put(secret, in: KeyringRecord.secretField, ifAbsent: true)
        return secret
    }

    fileprivate func put(_ value: Secret, in field: String, ifAbsent: Bool = false) throws {
        var request = Request(.put, [.name: KeyringRecord.name, .field: field, .force: ""])
        request.set(.ifAbsent, if: ifAbsent)
        try call(request, input: .value(value))
    }
}

extension Invocation {
    /// Asks for a secret that is for the keyring, and is never sent to the agent.
    fileprivate func ask(_ question: String, at stage: Stage, for daemon: KeyringDaemon) throws -> Secret {
        let answers = Answers(self)
        // The terminal must still be open while its echo is restored.
        defer { withExtendedLifetime(answers) { Interruption.restoreTerminal() } }
        return try answers.answer(Prompt(question), at: stage, watching: daemon.presence)
    }
}
