import Foundation
import MortiseCore
import MortiseFactors

/// A new vault in a temporary folder, made as an app would make it. This target has no package access.
final class App {
    struct Form: Conversation {
        let isInteractive = false

        func ask(_ prompt: Prompt) -> Secret { Secret("correct horse") }
        func say(_ text: String) {}
        func handOver(_ secret: Secret, named name: String) {}
    }

    /// Stands at the time of the first test vector in RFC 6238.
    private struct StoppedClock: VaultClock {
        func now() -> ClockReading { ClockReading(wallTime: .seconds(59), uptime: .seconds(1), bootID: "boot") }
    }

    let vault: Vault
    let open: UnlockedVault
    private let folder = "\(NSTemporaryDirectory())/mortise-\(UUID().uuidString)"

    init() throws {
        vault = try Vault(
            at: "\(folder)/vault", factors: Registry([Password(), RecoveryKey()]),
            deviceKey: SoftwareDeviceKey(folder: "\(folder)/device"), clock: StoppedClock())
        let policy = try Policy(json: #"{"kdf": {"memoryMiB": 64, "passes": 3}}"#.utf8)
        open = try vault.provision(policy: policy, asking: Form())
    }

    deinit { try? FileManager.default.removeItem(atPath: folder) }

    func put(_ name: String, _ fields: [String: String]) throws {
        try open.record(name).update(fields.mapValues { Secret($0) })
    }
}

extension Secret {
    init(_ text: String) { self.init(copying: text.utf8) }

    var text: String { withExposedBytes { String(decoding: $0, as: UTF8.self) } }
}

/// The error that `body` throws, if it is a vault's.
func failure<Ignored>(of body: () throws -> Ignored) -> MortiseError? {
    do { _ = try body() } catch { return error as? MortiseError }
    return nil
}
