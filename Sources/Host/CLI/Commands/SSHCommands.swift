import Glibc
import MortiseSystem
import MortiseWire

extension Command {
    static let sshKeys = [sshAdd, sshList, sshRemove]

    static let sshAdd = Command(
        synopsis: "ssh add FILE", summary: "Keep an SSH key, which your SSH agent then has while the vault is unlocked",
        options: [.confirm, .sshName, .secretFile],
        details: """
            It asks for the key's passphrase, if it has one, and leaves FILE as it is. The key is named after the file.
            The desktop service loads it, so run `mortise desktop enable` first.
            """,
        examples: ["mortise ssh add ~/.ssh/id_ed25519", "mortise ssh add deploy.key --confirm --name production"]
    ) { line in
        let name = line[.sshName] ?? String(line[0].split(separator: "/").last ?? "")
        let key = try SSHKeyFile(at: line[0], answers: Answers(line))
        // The secret file is for the key, and never unlocks the vault.
        let client = Client(line, answering: Answers())
        if try client.sshField(SSHKeyRecord.privateField, of: name) != nil,
            try client.sshField(SSHKeyRecord.publicField, of: name)?.prefix(2) != key.publicWords.prefix(2)
        {
            throw MortiseError(
                .failed, "There is another SSH key named \(name.quoted), and it was left as it is.",
                advice: "Choose a name with `--name`.")
        }
        // Leaving the option out must not take the confirmation away.
        let confirms = try line.has(.confirm) || client.sshField(SSHKeyRecord.confirmField, of: name) == ["yes"]
        let otherFields = [
            SSHKeyRecord.publicField: key.publicKey.withExposedBytes { String(decoding: $0, as: UTF8.self) },
            SSHKeyRecord.confirmField: confirms ? "yes" : "no",
        ]
        var request = Request(.put, [.name: SSHKeyRecord.prefix + name, .field: SSHKeyRecord.privateField, .force: ""])
        request.add(.otherFields, ByteWriter.secret { $0.pairs(otherFields) })
        try client.call(request, input: .value(key.privateKey))
        console.add(["name": .string(name)])
        console.note(
            "Kept the key, named \(name.quoted). It is loaded while the desktop service runs: see `mortise help desktop enable`."
        )
    }

    static let sshList = Command(synopsis: "ssh ls", summary: "List the SSH keys", examples: ["mortise ssh ls"]) {
        line in
        let client = Client(line)
        let keys = try client.sshKeyNames().map { name in
            (
                name: name, words: try client.sshField(SSHKeyRecord.publicField, of: name) ?? [],
                confirms: try client.sshField(SSHKeyRecord.confirmField, of: name) == ["yes"]
            )
        }
        let rows = keys.map {
            [$0.name, $0.words.first ?? "", $0.words.dropFirst(2).joined(separator: " ")]
                + ($0.confirms ? ["confirm"] : [])
        }
        let items = keys.map {
            JSON([
                "name": .string($0.name), "publicKey": .string($0.words.joined(separator: " ")),
                "confirm": .bool($0.confirms),
            ])
        }
        try console.show(Table.text(rows), json: ["keys": .array(items)])
    }

    static let sshRemove = Command(
        synopsis: "ssh rm NAME", summary: "Remove an SSH key, and keep it as a former version",
        examples: ["mortise ssh rm id_ed25519"]
    ) { line in
        let record = SSHKeyRecord.prefix + line[0]
        do { try Client(line).callUnlocked(Request(.remove, [.name: record, .force: ""])) } catch let error
            as MortiseError
            where error.code == .notFound
        {
            throw MortiseError(
                .notFound, "There is no SSH key named \(line[0].quoted).",
                advice: "Run `mortise ssh ls` to see the names.")
        }
        console.confirm("Removed. `mortise undo --force \(record)` brings it back.")
    }
}

extension Option {
    fileprivate static let confirm = Option("--confirm", nil, "Have the SSH agent ask before each use of the key")
    fileprivate static let sshName = Option("--name", "NAME", "Name the key this, rather than after its file")
}

extension Client {
    func sshKeyNames(offeringUnlock: Bool = true) throws -> [String] {
        try collect(Request(.list, [.name: SSHKeyRecord.prefix]), offeringUnlock: offeringUnlock).withExposedBytes {
            $0.split(separator: .lineFeed).map {
                String(decoding: $0.dropFirst(SSHKeyRecord.prefix.utf8.count), as: UTF8.self)
            }
        }
    }

    /// The words of a field. Nil if there is no such key or field.
    fileprivate func sshField(_ field: String, of name: String) throws -> [String]? {
        do {
            let value = try collect(Request(.get, [.name: SSHKeyRecord.prefix + name, .field: field]))
            return field == SSHKeyRecord.privateField ? [] : SSHKeyFile.words(in: value)
        } catch let error as MortiseError where error.code == .notFound { return nil }
    }
}
