import MortiseSystem
import MortiseWire

extension Command {
    static let keys = [keyCreate, keyGet, keyList, keyRemove, keyUndo]

    static let keyCreate = Command(
        synopsis: "key create NAME", summary: "Make a random key for another program to encrypt its data with",
        options: [.lifetime],
        details: """
            Its 32 bytes stay the same through every rotation, recovery and restore. The lifetime says when it is given:

              unlocked  while the vault is unlocked; this is the default
              session   also after a screen lock, sleep or the idle lock
              fresh     only for a factor that is given there and then
            """,
        examples: ["mortise key create notes", "mortise key create signing --lifetime fresh"]
    ) { line in
        if let text = line[.lifetime], KeyLifetime(rawValue: text) == nil { throw MortiseError(unknownLifetime: text) }
        try Client(line).callUnlocked(Request(.createKey, [.name: line[0], .lifetime: line[.lifetime]]))
        console.confirm("Made the key. It exists only in this vault and its backups.")
    }

    static let keyGet = Command(
        synopsis: "key get NAME", summary: "Print a named key", options: [.hex] + Option.proof, streams: true,
        details: """
            A pipe or a file gets the 32 bytes, and a terminal their digits. A fresh key takes a way each time, and leaves
            the vault as locked or unlocked as it was. A key that a program has been given cannot be taken back.
            """,
        examples: ["mortise key get notes --hex"]
    ) { line in
        let client = Client(line)
        var request = Request(.getKey, [.name: line[0]])
        let mayUnlock = client.answers.canAnswer(at: .existing) || line.has(.with)
        request.set(.unlock, if: mayUnlock || client.answers.areOnScreen)
        request.set(.screenOnly, if: !mayUnlock)
        let key = try SecretReply(encoded: client.call(request)).secret
        try Descriptor.standardOutput.write(line.has(.hex) || Descriptor.standardOutput.isTerminal ? key.hexLine : key)
    }

    static let keyList = Command(
        synopsis: "key ls", summary: "List the named keys, and the folder or disk that each opens", options: [.deleted],
        examples: ["mortise key ls"]
    ) { line in
        guard !line.has(.deleted) else {
            return try Client(line).showLines(of: Request(.listKeys, [.deleted: ""]), as: "keys") {
                JSON(["name": .string($0)])
            }
        }
        var listing = ByteWriter()
        // What can be read is shown, even if the rest is damaged.
        let result = Result { try Client(line).callUnlocked(Request(.listKeys)) { listing.append($0) } }
        if let keys = try? [NamedKey](encoded: listing.written) {
            let rows = keys.map { [$0.name, $0.lifetime.rawValue] + $0.usedBy }
            try console.show(Table.text(rows), json: ["keys": .array(keys.map(\.json))])
        }
        _ = try result.get()
    }

    static let keyRemove = Command(
        synopsis: "key rm NAME", summary: "Remove a named key, and keep it as a former version",
        options: [.force] + Option.proof,
        details: "It needs a proof. Once the policy's keepDeleted has passed, nothing opens what the key encrypts.",
        examples: ["mortise key rm notes"]
    ) { line in
        try Client(line).call(Request(.removeKey, [.name: line[0]]))
        console.confirm(
            "Removed. `mortise key undo \(line[0])` brings it back, until the policy's keepDeleted has passed.")
    }

    static let keyUndo = Command(
        synopsis: "key undo NAME", summary: "Bring back a removed key", options: [.previous, .force] + Option.proof,
        details:
            "It needs a proof. If a new key has taken the name, that is kept in turn, and a second undo swaps them back.",
        examples: ["mortise key undo notes"]
    ) { line in
        try Client(line).call(Request(.undoKey, [.name: line[0], .previous: line[.previous]]))
        console.confirm("Brought the key back.")
    }
}
