import MortiseBase

/// What Mortise needs of a LUKS2 header's metadata.
struct LUKSHeader {
    /// One of Mortise's tokens.
    struct Token {
        let id: Int
        /// The ``DiskKey/identifier`` of its key.
        let key: String?
        let keyslots: [Int]
    }

    static let mostKeyslots = 32
    static let mostTokens = 32
    /// The key is random, so stretching it would add nothing. This is the least that cryptsetup allows.
    static let iterations = 1000

    /// The keyslots that open the disk.
    let keyslots: [Int]
    /// Those, and any that hold something else.
    let takenKeyslots: [Int]
    let tokens: [Token]
    let tokenCount: Int
    /// Keyslots that look like Mortise's and belong to no token, as an interrupted enrolment leaves one.
    let strayKeyslots: [Int]

    init(json: Secret) throws {
        let metadata = try json.withExposedBytes(JSON.init(parsing:))
        let slots = metadata["keyslots"]?.numberedMembers ?? []
        let allTokens = metadata["tokens"]?.numberedMembers ?? []
        let claimed = allTokens.flatMap(\.value.keyslots)
        let bound = (metadata["digests"]?.numberedMembers ?? []).filter { !($0.value["segments"]?.items ?? []).isEmpty }
        keyslots = bound.flatMap(\.value.keyslots)
        takenKeyslots = slots.map(\.number)
        tokenCount = allTokens.count
        tokens = allTokens.filter { $0.value["type"]?.asText == "mortise" }.map {
            Token(id: $0.number, key: $0.value["mortise-key"]?.asText, keyslots: $0.value.keyslots)
        }
        strayKeyslots = slots.filter { number, slot in
            guard case .number(Self.iterations)? = slot["kdf"]?["iterations"] else { return false }
            return !claimed.contains(number)
        }.map(\.number)
    }

    var freeKeyslot: Int? { (0..<Self.mostKeyslots).first { !takenKeyslots.contains($0) } }
}

extension JSON {
    /// LUKS2 keeps keyslots, tokens and digests in objects whose keys are numbers.
    fileprivate var numberedMembers: [(number: Int, value: JSON)] {
        guard case .object(let members) = self else { return [] }
        return members.compactMap { key, value in Int(key).map { ($0, value) } }
    }

    fileprivate var items: [JSON] { if case .array(let items) = self { items } else { [] } }

    fileprivate var keyslots: [Int] { (self["keyslots"]?.items ?? []).compactMap { $0.asText.flatMap { Int($0) } } }
}
