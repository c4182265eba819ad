import CMortiseTSS

/// The TCTI that ESAPI is given. It passes each command to a ``Connection``, and keeps the reason if that fails.
final class TCTIAdapter {
    private static let failed: TSS2_RC = ResponseCode.transportError

    private let connection: Connection
    private let table = UnsafeMutablePointer<mortise_relay>.allocate(capacity: 1)
    private var response: [UInt8] = []
    /// Once it is set, nothing more is sent: a late response would be taken for the next command's.
    private(set) var failure: (any Error)?

    var tcti: OpaquePointer { OpaquePointer(table) }

    init(over connection: Connection) {
        self.connection = connection
        table.initialize(to: mortise_relay())
        table.pointee.owner = Unmanaged.passUnretained(self).toOpaque()
        table.pointee.common.version = 1
        table.pointee.common.transmit = { tcti, count, command in
            TCTIAdapter.owner(of: tcti)?.transmit(Array(UnsafeBufferPointer(start: command, count: count)))
                ?? TCTIAdapter.failed
        }
        table.pointee.common.receive = { tcti, count, buffer, _ in
            guard let response = TCTIAdapter.owner(of: tcti)?.response, let count else { return TCTIAdapter.failed }
            // Without a buffer, it asks only for the size.
            guard buffer == nil || count.pointee >= response.count else { return TCTIAdapter.failed }
            buffer?.update(from: response, count: response.count)
            count.pointee = response.count
            return 0
        }
    }

    deinit { table.deallocate() }

    private static func owner(of tcti: OpaquePointer?) -> TCTIAdapter? {
        UnsafePointer<mortise_relay>(tcti).map {
            Unmanaged<TCTIAdapter>.fromOpaque($0.pointee.owner).takeUnretainedValue()
        }
    }

    private func transmit(_ command: [UInt8]) -> TSS2_RC {
        guard failure == nil else { return Self.failed }
        do { response = try connection.exchange(command) } catch { failure = error }
        return failure == nil ? 0 : Self.failed
    }
}
