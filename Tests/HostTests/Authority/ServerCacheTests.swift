import MortiseCore
import Testing

@testable import MortiseAuthority

@Suite struct ServerCacheTests {
    @Test func itKeepsThePoliciesOf16384CombinationsOfGroups() throws {
        let cache = ServerCache(keys: try Keys(secret: .random(count: Keys.secretBytes)))
        let policy = try IssuedPolicy(default: Array("{}".utf8)) { _ in .password }
        func isLoaded(forGroup group: Int64) throws -> Bool {
            var isLoaded = false
            _ = try cache.policy(version: 1, groups: [group]) {
                isLoaded = true
                return policy
            }
            return isLoaded
        }
        #expect(try (0..<16384).allSatisfy(isLoaded))
        #expect(try !isLoaded(forGroup: 0))
        #expect(try isLoaded(forGroup: 16384))
        #expect(try isLoaded(forGroup: 0))
    }
}
