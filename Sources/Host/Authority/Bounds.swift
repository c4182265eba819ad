import CLinux
import MortiseCore

/// The server's own limits. Those that it shares with devices are in ``Limits``.
enum Bounds {
    // Connections.
    static let connections = 4096
    static let connectionsPerAddress = 1024
    /// For a connection's next request to start, the TLS handshake and the headers included.
    static let patience = Duration.seconds(15)
    /// A body or an answer may fall that far behind this speed.
    static let slowestBytesPerSecond = 8 << 10
    /// In memory at once, with half for one address. Those of a check-in's size are bounded by the connections alone.
    static let bodyBytes = 256 << 20
    /// More, so that strangers, who can send bodies but get no large answer, cannot stop syncs.
    static let bodyAndAnswerBytes = bodyBytes + 128 << 20

    // Work that goes on at once, and how many more requests may wait for it.
    private static let processors = max(1, Int(mortise_processor_count()))
    static let hashing = (width: min(max(1, processors / 2), 4), queue: 64)
    static let providerCalls = (width: 16, queue: 64)
    static let dataRequests = (width: min(max(2, processors), 6), queue: 512)
    /// Checking and opening a body takes several copies of it.
    static let largeBodies = (width: 2, queue: 64)
    static let largeBodyBytes = 2 * Limits.syncPageBytes
    /// Check-ins have connections to the database that nothing slow can take.
    static let databaseConnections = (checkIns: 4, other: 8)
    static let databaseSeconds = 60

    // An account holds what a vault can.
    static let itemsPerAccount = Int64(Limits.recordsPerVault)
    static let bytesPerAccount = Int64(Limits.vaultMiB) << 20
    static let uploadsPerDevice = 16
    static let uploadLife = Duration.seconds(86400)
    static let hostBytes = 255

    // The identity provider.
    static let providerAnswerBytes = 256 << 10
    static let providerPatience = Duration.seconds(8)
    static let invitationSeconds = 3600
}
