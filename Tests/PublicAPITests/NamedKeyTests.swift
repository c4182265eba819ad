import MortiseCore
import Testing

@Suite struct NamedKeyTests {
    private let proof = Proof(asking: App.Form())

    private func bytes(_ key: Secret) -> [UInt8] { key.withExposedBytes { Array($0) } }

    @Test func rule35_aKeyIsTheSameAfterARotationAndComesBackAfterARemoval() throws {
        let app = try App()
        try app.open.createKey(named: "database")
        let key = try bytes(app.open.key(named: "database"))
        #expect(key.count == 32 && failure { try app.open.createKey(named: "database") }?.cause == .keyExists)
        #expect(try app.open.keys().map(\.name) == ["database"] && app.open.names().isEmpty)

        try app.vault.removeKey(named: "database", proof: proof)
        #expect(failure { try app.open.key(named: "database") }?.code == .notFound)
        try app.vault.rotate(proof: proof)
        try app.vault.undoKey(named: "database", proof: proof)
        #expect(try bytes(app.open.key(named: "database")) == key)
    }

    @Test func rule36_eachKeyIsGivenOnlyInItsLifetime() throws {
        let app = try App()
        let lifetimes: [KeyLifetime] = [.unlocked, .session, .fresh]
        for lifetime in lifetimes { try app.open.createKey(named: lifetime.rawValue, lifetime: lifetime) }
        func given() -> [KeyLifetime] { lifetimes.filter { (try? app.vault.key(named: $0.rawValue)) != nil } }

        #expect(given() == [.unlocked, .session])
        app.vault.lockScreen()
        #expect(given() == [.session] && app.vault.status().holdsSessionKeys)
        app.vault.lock()
        #expect(try app.vault.freshKey(named: "fresh", asking: App.Form()).count == 32)
        #expect(given().isEmpty && app.vault.status().state == .locked && !app.vault.status().holdsSessionKeys)
    }
}
