import Testing

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

// What someone who can write the vault's files can do. Each stops the vault first.
extension Bench {
    @discardableResult
    func withDatabase<Result>(_ body: (Database) throws -> Result) throws -> Result {
        settle()
        return try body(Database(path: folder["vault.db"].path))
    }

    /// Stops the vault with all that it holds in its pages, where SQLite's own reader looks.
    func settle() {
        stop()
        try? DatabaseStorage(path: folder["vault.db"].path).emptyLog()
    }

    /// Gives the database the tables of format 1, which has those of documents only once there is one.
    func useTablesOfFormat1() throws {
        try withDatabase { database in
            let hasDocuments = try database.integer("SELECT count(*) FROM documents") > 0
            try database.execute(
                """
                DROP TABLE history; DROP TABLE lineage; DROP TABLE notes; ALTER TABLE records DROP COLUMN checksum;
                \(hasDocuments ? "ALTER TABLE documents DROP COLUMN checksum" : "DROP TABLE documents; DROP TABLE discarded");
                PRAGMA user_version = 1; VACUUM
                """)
        }
    }

    func read(_ column: String, of table: String, where condition: String = "1") throws -> [UInt8] {
        let cells = try withDatabase { database in
            try database.execute("CREATE TEMP VIEW wanted AS SELECT \(column) FROM \(table) WHERE \(condition)")
            return try database.query("SELECT * FROM wanted") { $0.blob(0) }
        }
        return try #require(cells.first)
    }

    func write(_ bytes: [UInt8], to column: String, of table: String, where condition: String = "1") throws {
        try withDatabase { try $0.execute("UPDATE \(table) SET \(column) = x'\(bytes.hex)' WHERE \(condition)") }
    }

    /// The ID of a record's row, which is new at each write. The vault must be unlocked, and stays open.
    func rowID(of name: String) throws -> Int64 {
        try vault.unlocked().reading { try $0.find(Name(normalizing: name)).id }
    }

    func damage(_ column: String, of table: String, where condition: String = "1") throws {
        try write(read(column, of: table, where: condition).flipped(), to: column, of: table, where: condition)
    }

    /// Rewrites the header and its anchor, as a holder of the device key can.
    func forgeHeader(_ change: (inout Header) throws -> Void) throws {
        var header = try header
        try change(&header)
        let key = try HeaderKey(device.real.open(header.binding).headerKey)
        try write(header.sealed(under: key), to: "header", of: "vault")
        try device.real.setAnchor(header.anchor, of: header.binding)
    }

    /// Stores a personal vault's header, keyring and rescue as format 1 did, with `policy` as the policy's text.
    func storeInFormat1(policy text: String? = nil) throws {
        try open()
        let keys = try keys
        var rescue: [UInt8] = []
        try forgeHeader { header in
            let policy = Array((text ?? header.policy.json(knownTo: 1)).utf8)
            let recipients = try header.openKeyring(with: keys.account).recipients.all
            let keyring = ByteWriter.secret { writer in
                writer.secret(keys.index.secret)
                writer.bytes(policy)
                writer.list(recipients) { writer, recipient in
                    writer.text(recipient.enrollment.kind.description)
                    writer.bytes(recipient.enrollment.identity)
                    writer.bytes(recipient.publicKey)
                }
                writer.secret(keys.provider.key.secret)
                writer.flag(false)
            }
            header.format = .one
            header.$policy = AsStored(try Policy(stored: policy), readFrom: policy)
            header.keyring = keys.account.seal(keyring, in: keys.generation.context(.keyring))
            header.recipients = []
            rescue = try header.rescue()
        }
        try write(rescue, to: "rescue", of: "vault")
    }
}

/// The condition for one row of `fields` or `logins`.
func part(_ position: Int = 0, of record: Int64) -> String { "id = \(PartID.make(record: record, position: position))" }

/// A copy of a vault's files in the hands of someone who has its device key too, and no use for its rules.
struct Loot {
    let header: Header
    let rows: [RecordTable.Row]
    private let device: any DeviceKey
    private let firstValues: [Int64: [UInt8]]

    init(_ bench: Bench) throws {
        let copy = bench.root["loot"]
        try copy.replace(with: bench.folder.contents())
        let store = try Store(path: copy["vault.db"].path)
        let row = try store.row()
        device = bench.device.real
        header = try Header.open(row, with: HeaderKey(device.open(row.binding).headerKey)).header
        var rows: [RecordTable.Row] = []
        try store.records.forEachRow { rows.insert($0, at: 0) }
        self.rows = rows
        firstValues = try rows.reduce(into: [:]) { $0[$1.id] = try store.records.value(of: $1.id, at: 0) }
    }

    func enrollment(_ name: String) throws -> Enrollment { try #require(header.enrollments(named: name).first) }

    func keyPair(of name: String, from secret: Secret) throws -> KeyPair {
        try enrollment(name).keyPair(from: secret, on: device, binding: header.binding)
    }

    /// Every share in every wrapper that `pair` opens.
    func shares(openedBy pair: KeyPair) throws -> [Secret] {
        try header.enrollments.compactMap { try Wrapper.open($0, with: pair, in: header.generation) }
            .flatMap(\.shares.values)
    }

    func opensKeyring(with candidate: Secret) throws -> Bool {
        try AccountKey(candidate).open(header.keyring, in: header.generation.context(.keyring)) != nil
    }

    /// The head of each record that opens with `candidate` as the account key.
    func heads(openedBy candidate: Secret) throws -> [RecordHead] { try rows.compactMap(cipher(candidate).head) }

    /// The first field of each record that opens with `candidate` as the account key.
    func values(openedBy candidate: Secret) throws -> [String] {
        try values(openedBy: heads(openedBy: candidate))
    }

    /// The first field of each record that the key in any of `heads` opens.
    func values(openedBy heads: [RecordHead]) throws -> [String] {
        let cipher = try cipher(.random())
        return rows.flatMap { row in
            heads.compactMap { cipher.open(firstValues[row.id] ?? [], as: $0.fields[0], of: $0, row: row.id)?.text }
        }
    }

    private func cipher(_ account: Secret) throws -> RecordCipher {
        RecordCipher(keys: try VaultKeys(header.generation, account: AccountKey(account), index: IndexKey()))
    }
}

/// Each of `shares`, and the exclusive or of each set of them.
func combinations(of shares: [Secret]) -> [Secret] {
    shares.reduce([]) { sums, share in
        sums + [share] + sums.map { Secret(copying: zip($0.bytes, share.bytes).map { $0 ^ $1 }) }
    }
}
