import Glibc
import MortiseCore
import MortiseWire
import Testing

@testable import MortiseAgent

@Suite struct PermissionTests {
    private static let stranger: uid_t = 3_999_999

    private func allowed(from uid: uid_t, isSystem: Bool, naming user: String? = nil) -> Set<Request.Operation> {
        let permissions = Permissions(isSystem: isSystem, layout: .system)
        return Set(Request.Operation.allCases).filter { operation in
            failureCode { try permissions.authorize(Request(operation, [.user: user]), from: uid) } == nil
        }
    }

    private let logins: Set<Request.Operation> = [
        .login, .confirm, .follow, .withdraw, .deposit, .carry, .openSession, .closeSession, .admit,
    ]
    private let roots: Set<Request.Operation> = [.tie, .untie, .vaults, .assignVault, .findHome]
    private let all = Set(Request.Operation.allCases)

    @Test func aPersonalAgentServesOnlyItsOwnUserAndNoLogin() {
        #expect(allowed(from: geteuid(), isSystem: false) == all.subtracting(logins.union(roots).union([.checkPlugin])))
        #expect(allowed(from: geteuid(), isSystem: false, naming: "root").isEmpty)
        #expect(allowed(from: Self.stranger, isSystem: false).isEmpty)
    }

    @Test func theSystemAgentKeepsRootsOperationsFromOthers() {
        let served = all.subtracting([.stop, .surrender, .checkPlugin])
        #expect(allowed(from: 0, isSystem: true) == served)
        #expect(allowed(from: Self.stranger, isSystem: true) == served.subtracting(roots))
    }

    @Test func onlyRootNamesAnotherUserAndNeverToReadTheirVault() {
        #expect(allowed(from: Self.stranger, isSystem: true, naming: "root").isEmpty)
        #expect(allowed(from: 0, isSystem: true, naming: "nobody") == logins.union(roots).union([.destroy]))
    }

    @Test func onlyRootAsksOnBehalfOfAnOwnerAndOnlyAboutFoldersDisksAndKeys() throws {
        func vaults(reachedBy uid: uid_t) -> Set<Request.Operation> {
            all.filter { operation in
                let request = Request(operation, [.owner: "65534"])
                return (try? Permissions(isSystem: true, layout: .system).authorize(request, from: uid))?.uid == 65534
            }
        }
        let folders: Set<Request.Operation> = [.createFolder, .holdFolder, .releaseFolder, .openFolder, .recoverFolder]
        #expect(vaults(reachedBy: 0) == folders.union([.enrollDisk, .removeDisk, .getKey]))
        #expect(vaults(reachedBy: Self.stranger).isEmpty)
        let request = Request(.getKey, [.owner: String(geteuid())])
        let personal = Permissions(isSystem: false, layout: .system)
        #expect(failureCode { try personal.authorize(request, from: Self.stranger) } == .refused)
    }

    @Test(arguments: ["alice", "", "a b/../%2e", "\u{e9}-1"])
    func anAccountsFolderNamesItExactly(name: String) {
        let account = Account(name: name, uid: 1000)
        #expect(Account(slot: account.slot) == account && !account.slot.contains("/"))
    }
}
