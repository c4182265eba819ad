import Foundation
import MortiseFactors
import MortiseWire
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore
@testable import MortiseTPM

let password = "correct horse"
let newPassword = "battery staple"
let passcode = "tulip meadow 7"
let pin = "135790"
let allowPIN = #""allowSoftwarePIN": true"#
let keyAndPassword = #""unlockWith": ["key+password"]"#
let singleSignOn = #""signIn": "sso""#

/// A vault in a temporary folder, with a fake behind each seam but the device key's.
final class Bench {
    /// Vaults that are provisioned once and then copied, since stretching is most of what a test costs.
    enum Start: CaseIterable {
        /// No vault.
        case empty
        /// A password, a recovery key and the record "mail", under a policy that allows a PIN.
        case standard
        /// The same with a PIN.
        case withPIN
        /// A passcode, a recovery key and the record "mail".
        case sso
    }

    private typealias Template = (folders: [Folder.Contents], recoveryKey: String)

    /// Each is made when it is first asked for, and with the kind of key that is then in force.
    private static let templates = Dictionary(
        uniqueKeysWithValues: Start.allCases.map { ($0, Shared<[Bool: Result<Template, any Error>]>([:])) })
    private static let quietLibrary = setenv("TSS2_LOG", "all+none", 1)

    let root = Folder.temporary()
    let deviceFolder: Folder
    let device: WatchedDevice
    /// Nil with a software device key.
    let chip: Simulator?
    let ledgerFolder: Folder
    /// What the next start is given as the former key.
    var formerKey: (any DeviceKey)?
    /// What the next start may take.
    var resourceLimits: (any ResourceLimits)?
    let clock = FakeClock()
    var authority: FakeAuthority
    let key = FakeFactor("key", .strong)
    let quiz = FakeFactor("quiz", .guessable)
    let server = FakeFactor("server", .strong, needsPerson: false)
    let token = RollingToken()
    /// More factors for the next start.
    var extraFactors: [any Factor] = []
    let events = Shared<[VaultEvent]>([])
    /// What happens as soon as the next way has been checked.
    let onceOpened = Shared<Interruption?>(nil)
    /// The kinds that the next start leaves out of the registry.
    var uninstalled: [Kind] = []
    var recoveryKey = ""
    private var running: Vault?

    /// The vault starts locked. With a `neighbor`, the two share a device.
    init(_ start: Start = .standard, beside neighbor: Bench? = nil) throws {
        _ = Self.quietLibrary
        authority = try FakeAuthority()
        let template = try Self.template(start)
        deviceFolder = neighbor?.deviceFolder ?? root["device"]
        ledgerFolder = neighbor?.ledgerFolder ?? root["ledger"]
        chip = try neighbor?.chip ?? (DeviceKinds.isTPM ? Simulator(template?.folders[3] ?? [:]) : nil)
        let tpm = chip.map { [ledgerFolder] in TPM(at: .tcti($0.tcti), folder: ledgerFolder.path) }
        device = WatchedDevice(
            tpm.map { [deviceFolder] in TPMDeviceKey(folder: deviceFolder.path, tpm: $0) }
                ?? SoftwareDeviceKey(folder: deviceFolder.path))
        guard let template else { return }
        for (folder, contents) in zip([folder, deviceFolder, ledgerFolder], template.folders) {
            try folder.replace(with: contents)
        }
        recoveryKey = template.recoveryKey
    }

    deinit {
        running = nil
        root.discard()
    }

    private static func template(_ start: Start) throws -> Template? {
        guard start != .empty else { return nil }
        return try templates[start]?.update { made in
            let template = made[DeviceKinds.isTPM] ?? Result { try makeTemplate(start) }
            made[DeviceKinds.isTPM] = template
            return template
        }.get()
    }

    private static func makeTemplate(_ start: Start) throws -> Template {
        let bench = try Bench(start == .withPIN ? .standard : .empty)
        switch start {
        case .empty, .standard: try bench.provision(.cheap(allowPIN))
        case .withPIN: try bench.add("pin", typing: pin)
        case .sso: try bench.provision(.cheap(singleSignOn), typing: passcode)
        }
        bench.stop()
        let folders = [bench.folder, bench.deviceFolder, bench.ledgerFolder, bench.chip?.state]
        return (try folders.map { try $0?.contents() ?? [:] }, bench.recoveryKey)
    }

    var folder: Folder { root["vault"] }

    /// The running vault, which is started if need be.
    var vault: Vault {
        get throws {
            // A child process that another test is starting shares the old vault's file lock until it has begun.
            for _ in 0..<200 where running == nil {
                running = try? makeVault()
                if running == nil { usleep(5000) }
            }
            return try running ?? makeVault()
        }
    }

    func makeVault() throws -> Vault {
        let factors: [any Factor] =
            [Password(), Passcode(), PIN(), RecoveryKey(), key, quiz, server, token] + extraFactors
        let host = EngineHost(resourceLimits: resourceLimits, hint: \.hint) { [events, onceOpened] event in
            events.update { $0.append(event) }
            if case .opened = event { #expect(throws: Never.self) { try onceOpened.update { $0.take() }?() } }
        }
        return try Vault(
            at: folder.path, factors: Registry(factors.filter { !uninstalled.contains($0.kind) }), deviceKey: device,
            formerKey: formerKey, clock: clock, authority: authority, host: host)
    }

    /// Ends the vault's process, as it were. Its next use starts another.
    func stop() { running = nil }

    /// Stops the vault, and puts these files in place of its own.
    func putBack(_ copy: Folder.Contents) throws {
        stop()
        try folder.replace(with: copy)
    }
}

// What a user does.
extension Bench {
    /// A proof that costs no stretching.
    var proof: Proof { Proof(with: "recovery", asking: Person(recoveryKey)) }

    func provision(_ policy: Policy, typing secret: String = password) throws {
        let person = Person(secret)
        try vault.provision(policy: policy, asking: person)
        recoveryKey = try #require(person.given.first)
        try put("mail", "hunter2")
    }

    func unlock(_ way: String, typing answer: String? = nil) throws {
        try vault.unlock(with: way, asking: answer.map { Person($0) } ?? Person())
    }

    /// Unlocks with the recovery key.
    func open() throws { try unlock("recovery", typing: recoveryKey) }

    /// Expects the way to open the vault from its files, with the record "mail" whole.
    func expectOpens(
        with way: String, typing answer: String? = nil, sourceLocation: SourceLocation = #_sourceLocation
    ) {
        stop()
        #expect(throws: Never.self, sourceLocation: sourceLocation) {
            try unlock(way, typing: way == "recovery" ? answer ?? recoveryKey : answer)
            let value = try get("mail")
            #expect(value == "hunter2", sourceLocation: sourceLocation)
        }
    }

    @discardableResult
    func add(_ kind: Kind, label: String? = nil, typing answer: String? = nil) throws -> FactorStatus {
        try vault.addFactor(kind, label: label, proof: proof, asking: answer.map { Person($0) } ?? Person())
    }

    func remove(_ name: String) throws { try vault.removeFactor(name, proof: proof) }

    func rotate() throws { try vault.rotate(proof: proof) }

    func setPolicy(_ policy: Policy) throws { try vault.setPolicy(policy, proof: proof) }

    /// Sets these entries of `unlockWith`, and perhaps of `recoverWith`, each as JSON.
    func setWays(_ entries: String..., spares: String = "") throws {
        try setPolicy(
            .cheap(allowPIN, #""unlockWith": [\#(entries.joined(separator: ", "))], "recoverWith": [\#(spares)]"#))
    }

    /// Enrols this many more keys, and returns their IDs.
    @discardableResult
    func addKeys(_ count: Int) throws -> [String] { try (0..<count).map { _ in try add("key").id } }

    /// Recovers with a new baseline, and returns the person who chose it.
    @discardableResult
    func recover(policy: Policy? = nil) throws -> Person {
        let person = Person(newPassword)
        try vault.recover(policy: policy, keyFrom: Person(recoveryKey), asking: person)
        return person
    }

    func put(_ name: String, _ value: String, field: String = "password") throws {
        try vault.unlocked().record(name).set(field, to: Secret(value))
    }

    func get(_ name: String, field: String = "password") throws -> String {
        try vault.unlocked().record(name).field(field).text
    }

    func put(document name: String, _ text: String) throws {
        try vault.unlocked().document(name).write { try $0.append(Secret(text)) }
    }

    func get(document name: String) throws -> String { try vault.unlocked().document(name).open().text }

    func names() throws -> [String] { try vault.unlocked().names() }

    func backUp() throws -> [UInt8] {
        var backup: [UInt8] = []
        if let damage = try vault.unlocked().backUp(to: { backup += $0 }) { throw damage }
        return backup
    }

    var state: VaultState { get throws { try vault.status().state } }

    var kinds: [Kind] { get throws { try vault.status().factors.map(\.kind) } }

    func status(of kind: Kind) throws -> FactorStatus { try #require(vault.status().factors.first { $0.kind == kind }) }
}

extension DocumentReader {
    var text: String { get throws { try read(at: 0, upTo: size).text } }
}

// What only a test can do.
extension Bench {
    var header: Header { get throws { try vault.headers.verified() } }

    /// Every file of the vault's and its device key's, and every handle in the chip but its storage key.
    var traces: [String] {
        get throws { try folder.names + deviceFolder.names + ledgerFolder.names + (chip?.resources ?? []) }
    }

    /// The name of the device key's file.
    var keyFile: String { get throws { try "\(header.binding.hex).\(chip == nil ? "key" : "tpm")" } }

    var keyID: [UInt8] { get throws { try header.generation.keyID } }

    /// The keys of the unlocked vault.
    var keys: VaultKeys { get throws { try vault.unlocked().lease.keys() } }

    func enrollment(_ kind: Kind) throws -> Enrollment { try #require(header.enrollments.first { $0.kind == kind }) }

    func misses(_ kind: Kind) throws -> Int { try enrollment(kind).attempts.misses }

    /// Counts misses without the cost of checking them.
    func charge(_ kind: Kind, times: Int) throws {
        let id = try enrollment(kind).id
        try vault.headers.edit { header in
            for _ in 0..<times { header.update(id) { $0.attempts.charge(at: clock.now()) } }
        }
    }
}
