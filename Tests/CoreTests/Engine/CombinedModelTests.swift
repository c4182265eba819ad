import Foundation
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy

/// An entry of `unlockWith`, and what the manual says that it means. It knows nothing of plain ways or shares.
private struct Entry {
    let count: Int
    let kinds: [String]
    var withinHours: Int?
    var isUnattended = false

    static let all = [
        Entry(count: 2, kinds: ["key", "key"]), Entry(count: 2, kinds: ["key", "server", "pin", "token"]),
        Entry(count: 3, kinds: ["password", "key", "key", "server"]), Entry(count: 1, kinds: ["pin"], withinHours: 5),
        Entry(count: 1, kinds: ["key"], withinHours: 9), Entry(count: 1, kinds: ["server"], isUnattended: true),
        Entry(count: 1, kinds: ["token"]), Entry(count: 2, kinds: ["server", "token"]),
    ]

    var json: String {
        let way = "\"\(kinds.joined(separator: "+"))\""
        if let withinHours { return #"{"way": \#(way), "within": "\#(withinHours)h"}"# }
        if isUnattended { return #"{"way": \#(way), "unattended": true}"# }
        return count == kinds.count ? way : #"{"any": \#(count), "of": \#(kinds)}"#
    }

    func isMet(by given: [String], hoursSincePassword: Int?) -> Bool {
        given.count == count && given.allSatisfy { kind in given.count { $0 == kind } <= kinds.count { $0 == kind } }
            && withinHours.map { hoursSincePassword ?? .max < $0 } != false
    }
}

/// A personal vault under thresholds, time limits, unattended ways and spare ways, beside a model of it.
private final class History {
    private let bench: Bench
    private var random: SeededRandom
    private var entries: [Entry] = []
    private var hasSpareWay = false
    /// The kind of each enrolment, by ID.
    private var enrolled: [String: String] = [:]
    private var hoursSincePassword: Int?
    private var isLockedOnPurpose = false
    /// Whether it was locked on purpose and has not been restarted since. A proof does not undo that lock.
    private var isJustLocked = false
    private var steps: [String] = []

    init(seed: Int) throws {
        random = SeededRandom(seed: UInt64(seed))
        bench = try Bench(.withPIN)
        for kind: Kind in ["key", "key", "server", "token"] { try bench.add(kind) }
        for factor in try bench.vault.status().factors where factor.kind != "recovery" {
            enrolled[factor.id] = factor.kind.description
        }
        try changePolicy()
    }

    private var keys: [String] { ids.filter { enrolled[$0] == "key" } }

    /// In the order of enrolment, since the IDs are random and the history must not be.
    private var ids: [String] { (try? bench.header.enrollments.map(\.id).filter(enrolled.keys.contains)) ?? [] }

    func step() throws {
        let actions: [(String, () throws -> Void)] = [
            ("change the policy", changePolicy), ("try some", trySome), ("try some", trySome), ("try some", trySome),
            ("try an entry", tryAnEntry), ("try an entry", tryAnEntry), ("try an entry", tryAnEntry), ("wait", wait),
            ("add a key", addKey), ("remove a key", removeKey), ("lock", lock), ("try unattended", tryUnattended),
            ("restore", restore), ("rotate", bench.rotate),
        ]
        let (name, action) = actions[random.number(below: actions.count)]
        steps.append(name)
        try action()
    }

    private func check(_ outcome: MortiseError.Code?, succeeds: Bool) throws {
        try #require(
            (outcome == nil) == succeeds, "\(String(describing: outcome)) after \(steps), under \(entries.map(\.json))")
        try #require(outcome != .wrongSecret && outcome != .damaged && outcome != .failed)
    }

    private func changePolicy() throws {
        let wasUnattended = entries.contains(where: \.isUnattended)
        entries = Array(Entry.all.shuffled(using: &random).prefix(3))
        hasSpareWay = random.number(below: 2) == 0
        let ways = ([#""password""#] + entries.map(\.json)).joined(separator: ", ")
        let policy = try Policy.cheap(
            allowPIN, #""unlockWith": [\#(ways)]"#, #""recoverWith": \#(hasSpareWay ? ["key+key"] : [])"#)
        try bench.vault.setPolicy(policy, proof: Proof(asking: Person(password)))
        hoursSincePassword = 0
        if !wasUnattended, !isJustLocked { isLockedOnPurpose = false }
    }

    private func trySome() throws {
        try attempt(Array(ids.shuffled(using: &random).prefix(1 + random.number(below: 3))))
    }

    private func tryAnEntry() throws {
        let entry = entries[random.number(below: entries.count)]
        let suitable = ids.filter { entry.kinds.contains(enrolled[$0] ?? "") }
        if !suitable.isEmpty { try attempt(Array(suitable.shuffled(using: &random).prefix(entry.count))) }
    }

    private func attempt(_ ids: [String]) throws {
        let kinds = ids.compactMap { enrolled[$0] }
        steps.append("\(kinds)")
        let opens =
            kinds == ["password"] || entries.contains { $0.isMet(by: kinds, hoursSincePassword: hoursSincePassword) }
        let answers = kinds.compactMap { ["pin": pin, "password": password][$0] } + ["", ""]
        restart()
        let outcome = failure {
            try bench.vault.unlock(with: ids.joined(separator: "+"), asking: Person(answers[0], answers[1]))
        }
        try check(outcome, succeeds: opens)
        try check(failure { try bench.get("mail") }, succeeds: opens)
        guard opens else { return }
        isLockedOnPurpose = false
        if kinds.contains("password") { hoursSincePassword = 0 }
    }

    private func wait() {
        bench.clock.pass(4 * 3600)
        hoursSincePassword? += 4
    }

    private func addKey() throws {
        let isAllowed = hasSpareWay || entries.contains { $0.kinds.contains("key") }
        try check(failure { enrolled[try bench.add("key").id] = "key" }, succeeds: isAllowed)
    }

    private func removeKey() throws {
        guard let id = keys.first else { return }
        try bench.remove(id)
        enrolled[id] = nil
    }

    private func lock() throws {
        try bench.vault.lock()
        isLockedOnPurpose = true
        isJustLocked = true
    }

    private func restart() {
        bench.stop()
        isJustLocked = false
    }

    private func tryUnattended() throws {
        restart()
        try check(
            failure { try bench.vault.unlockUnattended() },
            succeeds: entries.contains(where: \.isUnattended) && !isLockedOnPurpose)
    }

    private func restore() throws {
        var backup: ArraySlice<UInt8> = []
        try bench.vault.backUp { backup += $0 }
        let new = try Bench(.empty)
        let outcome = failure {
            try new.vault.restore(with: "key+key", keyFrom: Person(), asking: Person(newPassword)) { count in
                defer { backup = backup.dropFirst(count) }
                return Array(backup.prefix(count))
            }
        }
        try check(outcome, succeeds: hasSpareWay && keys.count >= 2)
        try check(failure { try new.get("mail") }, succeeds: outcome == nil)
    }
}

@Suite struct CombinedModelTests {
    /// `make test-model` asks for many more.
    private static let histories = ProcessInfo.processInfo.environment["MORTISE_HISTORIES"].flatMap(Int.init) ?? 4

    @Test(arguments: 0..<histories) func rule39_justTheFactorsThatMeetAnEntryOpenTheVault(seed: Int) throws {
        let history = try History(seed: seed)
        for _ in 0..<40 { try history.step() }
    }
}
