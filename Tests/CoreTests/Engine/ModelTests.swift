import Foundation
import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortisePolicy
@testable import MortiseStore

/// Which ways should open a vault, with no cryptography and no storage.
private struct Model {
    static let ways = ["password", "key", "pin", "key+pin", "key+password", "recovery"]
    static let policies = [
        ["*"], ["password"], ["password", "key", "pin"], ["password", "key+pin"], ["key+password"],
        ["key+password", "pin"],
    ]
    static let pinTries = 2
    static let baselineTries = 3
    static let windowDays = 3

    let isManaged: Bool
    var policy = policies[2]
    /// In a managed vault, the policy at the last unlock.
    var applied = policies[2]
    var password = CoreTests.password
    var passwordMisses = 0
    /// The fake factor's number for each live key, by ID.
    var keys: [String: UInt8] = [:]
    /// Nil without a live PIN.
    var pinMisses: Int?
    var hoursOffline = 0

    var isStale: Bool { isManaged && hoursOffline >= 24 * Self.windowDays }

    var mainWay: String { Self.mainWay(of: policy) }

    static func mainWay(of policy: [String]) -> String { policy[0] == "*" ? "password" : policy[0] }

    func lists(_ way: String, in policy: [String]) -> Bool {
        if way == "recovery" { return !isManaged }
        return policy.contains(way) || policy == ["*"] && !way.contains("+") && !(isManaged && way == "pin")
    }

    func allows(_ kind: String) -> Bool { Self.ways.contains { $0.contains(kind) && lists($0, in: policy) } }

    func has(_ kind: Substring) -> Bool {
        switch kind {
        case "key": !keys.isEmpty
        case "pin": pinMisses != nil
        case "password": !isManaged || passwordMisses < Self.baselineTries
        default: true
        }
    }

    /// Whether the next unlock must go by the old main way, and set up the new.
    var isCrossing: Bool {
        isManaged && applied != policy && !(lists(mainWay, in: applied) && (mainWay == "password" || has("key")))
    }

    func opens(_ way: String) -> Bool {
        guard !isStale else { return false }
        if isCrossing {
            let old = Self.mainWay(of: applied)
            return [old, mainWay].contains(way) && old.split(separator: "+").allSatisfy(has)
        }
        return lists(way, in: policy) && (!isManaged || lists(way, in: applied))
            && way.split(separator: "+").allSatisfy(has)
    }
}

/// Does the same to a vault and to the model.
private final class History {
    private let bench: Bench
    private var model: Model
    private var random: SeededRandom
    private var keysMade: UInt8 = 0
    private(set) var steps: [String] = []

    init(seed: Int) throws {
        model = Model(isManaged: seed.isMultiple(of: 2))
        random = SeededRandom(seed: UInt64(seed))
        bench = try Bench(.empty)
        guard model.isManaged else {
            try bench.provision(Policy(json: "{\(members(model.policy).joined(separator: ", "))}".utf8))
            return
        }
        publish(model.policy)
        bench.authority.put("mail", "hunter2")
        try bench.signUp()
    }

    private func members(_ ways: [String]) -> [String] {
        let terms = [#""maxOfflineAge": "\#(Model.windowDays)d""#, #""baselineTries": \#(Model.baselineTries)"#]
        return [#""unlockWith": \#(ways)"#, allowPIN, #""pinTries": \#(Model.pinTries)"#]
            + (model.isManaged ? terms : [#""kdf": {"memoryMiB": 64, "passes": 3}"#])
    }

    private func publish(_ ways: [String]) { bench.authority.setPolicy(members(ways)) }

    private func pick<Item>(_ items: [Item]) -> Item? { items.isEmpty ? nil : items[random.number(below: items.count)] }

    func step() throws {
        let actions: [(String, () throws -> Void)] = [
            ("add a key", addKey), ("add a key", addKey), ("add a PIN", addPIN), ("add a PIN", addPIN),
            ("remove a key", removeKey), ("miss", miss), ("miss", miss), ("invalidate a key", invalidateKey),
            ("rotate", rotate), ("change the policy", changePolicy), ("change the policy", changePolicy),
            ("reboot", reboot), ("check in", checkIn), ("recover", recover), ("try a way", tryOneWay),
        ]
        let (name, action) = try #require(pick(actions))
        steps.append(name)
        // No delay outlasts this.
        pass(hours: 1)
        try action()
        guard !model.isStale, !model.isCrossing else { return try check(bench.state == .stale, is: model.isStale) }
        let status = try bench.vault.status()
        for way in Model.ways where !way.contains("password") || model.has("password") {
            try check(status.ways.contains(way), is: model.opens(way), "status lists \(way)")
        }
    }

    func tryEveryWay() throws {
        // The last step may have been a miss that earned a delay.
        pass(hours: 1)
        for way in Model.ways.shuffled(using: &random) { try attempt(way) }
    }

    private func check(_ found: Bool, is expected: Bool, _ what: String = "") throws {
        try #require(found == expected, "\(what) after \(steps), with \(model)")
    }

    private func pass(hours: Int) {
        bench.pass(3600 * hours)
        model.hoursOffline += hours
    }

    private func tryOneWay() throws { try attempt(#require(pick(Model.ways))) }

    private func attempt(_ way: String) throws {
        steps.append(way)
        bench.stop()
        let secret = way == "recovery" ? bench.recoveryKey : way.contains("pin") ? pin : model.password
        let opens = model.opens(way)
        let outcome = failure { try bench.unlock(way, typing: secret) }
        try check(outcome == nil, is: opens, "\(way) gives \(String(describing: outcome))")
        try check((try? bench.get("mail")) == "hunter2", is: opens)
        try check(outcome == .wrongSecret || outcome == .damaged || outcome == .failed, is: false)
        if opens { try opened(by: way) }
    }

    private func opened(by way: String) throws {
        if model.isCrossing, model.mainWay.contains("key"), model.keys.isEmpty {
            try noteNewKey()
        }
        if way.contains("password") { model.passwordMisses = 0 }
        if way.contains("pin") { model.pinMisses = 0 }
        model.applied = model.policy
    }

    /// Makes a change, which must succeed just if it is allowed and a proof can be given.
    private func change(isAllowed: Bool, _ body: (Proof) throws -> Void) throws -> Bool {
        if model.isCrossing { try attempt(model.mainWay) }
        let way = model.isManaged ? model.mainWay : "recovery"
        let proof = model.isManaged ? Proof(with: way, asking: Person(model.password)) : bench.proof
        let succeeds = isAllowed && model.opens(way)
        let outcome = failure { try body(proof) }
        try check(outcome == nil, is: succeeds, "it gives \(String(describing: outcome))")
        if succeeds { try opened(by: way) }
        return succeeds
    }

    private func addKey() throws {
        let isAdded = try change(isAllowed: model.allows("key")) { proof in
            try bench.vault.addFactor("key", label: "key \(steps.count)", proof: proof, asking: Person())
        }
        if isAdded { try noteNewKey() }
    }

    private func noteNewKey() throws {
        keysMade += 1
        model.keys[try #require(bench.header.usable.first { $0.kind == "key" && $0.state == [keysMade] }).id] = keysMade
    }

    private func addPIN() throws {
        if try change(
            isAllowed: model.allows("pin"), { try bench.vault.addFactor("pin", proof: $0, asking: Person(pin)) })
        {
            model.pinMisses = 0
        }
    }

    private func removeKey() throws {
        guard let id = pick(model.keys.keys.sorted()) else { return }
        let isNeeded = model.mainWay.contains("key") && model.keys.count == 1
        if try change(isAllowed: !isNeeded, { try bench.vault.removeFactor(id, proof: $0) }) {
            model.keys[id] = nil
        }
    }

    private func rotate() throws { _ = try change(isAllowed: true) { try bench.vault.rotate(proof: $0) } }

    private func miss() throws {
        guard !model.isCrossing, let way = pick(Model.ways.filter { $0.contains("p") && model.opens($0) }) else {
            return
        }
        steps.append(way)
        try check(failure { try bench.unlock(way, typing: "99999999") } == .wrongSecret, is: true)
        guard let misses = model.pinMisses, way.contains("pin") else { return model.passwordMisses += 1 }
        model.pinMisses = misses + 1 < Model.pinTries ? misses + 1 : nil
    }

    private func invalidateKey() throws {
        guard !model.isCrossing, let way = pick(Model.ways.filter { $0.contains("key") && model.opens($0) }),
            let (id, number) = pick(model.keys.sorted(by: <))
        else { return }
        bench.key[number] = .failing(.invalidated)
        try check(failure { try bench.unlock(id + way.dropFirst(3)) } == .unavailable, is: true)
        model.keys[id] = nil
    }

    private func changePolicy() throws {
        let ways = try #require(pick(Model.policies))
        steps.append("\(ways)")
        guard !model.isManaged else {
            publish(ways)
            model.policy = ways
            return try checkIn()
        }
        let policy = try Policy(json: "{\(members(ways).joined(separator: ", "))}".utf8)
        let isEnrolled = !ways[0].contains("key") || model.has("key")
        if try change(isAllowed: isEnrolled, { try bench.vault.setPolicy(policy, proof: $0) }) { model.policy = ways }
    }

    private func reboot() {
        let hours = 24 * random.number(below: Model.windowDays)
        bench.reboot(downFor: 3600 * hours)
        model.hoursOffline += hours
    }

    private func checkIn() throws {
        try check(failure { try bench.vault.checkIn() } == nil, is: model.isManaged)
        model.hoursOffline = 0
    }

    private func recover() throws {
        let needsKey = model.mainWay.contains("key") && (model.isManaged || model.keys.isEmpty)
        model.password = "new password \(steps.count)"
        model.passwordMisses = 0
        if model.isManaged {
            bench.authority.state.update { [password = model.password] in $0.password = password }
            try bench.signUp(replacing: true)
            model.keys = [:]
            model.pinMisses = nil
            model.hoursOffline = 0
            model.applied = model.policy
        } else {
            try bench.vault.recover(keyFrom: Person(bench.recoveryKey), asking: Person(model.password))
        }
        if needsKey { try noteNewKey() }
    }
}

@Suite struct ModelTests {
    /// `make test-model` asks for many more.
    private static let histories = ProcessInfo.processInfo.environment["MORTISE_HISTORIES"].flatMap(Int.init) ?? 6

    @Test(arguments: 0..<histories) func justTheWaysThatShouldOpenTheVaultDo(seed: Int) throws {
        let history = try History(seed: seed)
        for _ in 0..<24 { try history.step() }
        try history.tryEveryWay()
    }
}
