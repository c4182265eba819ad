import CMortiseTSS
import Glibc
import MortiseEngine

/// An open transport to a TPM. An exchange blocks until the whole response has arrived.
protocol Port: AnyObject {
    func exchange(_ command: Secret) throws -> [UInt8]
}

/// A character device, used directly: libtss2 would send an extra command at each open, with a one-second time-out.
final class DevicePort: Port {
    private let device: Descriptor

    init(_ path: String) throws {
        device = try Self.open(path)
        // A mistyped path must not get commands written into a regular file.
        guard try device.status().st_mode & S_IFMT == S_IFCHR else { throw TPMError.badAddress }
    }

    func exchange(_ command: Secret) throws -> [UInt8] {
        try device.write(command)
        var response: [UInt8] = []
        while response.count < Connection.headerBytes || response.count < response.number(at: 2) {
            let part = try device.readSome(upTo: Connection.longestMessage)
            guard part.count > 0, response.count + part.count <= Connection.longestMessage else {
                throw TPMError.absent
            }
            part.withExposedBytes { response += $0 }
        }
        return response
    }

    private static func open(_ path: String) throws -> Descriptor {
        let deadline = Machine.uptime + Limits.Wait.busyTPM
        while true {
            do { return try Descriptor(path: path, flags: O_RDWR) } catch {
                if error.code == EACCES || error.code == EPERM { throw TPMError.notPermitted }
                // Without a resource manager, the kernel lets in one program at a time.
                guard error.code == EBUSY else { throw TPMError.absent }
                guard Machine.uptime < deadline else { throw TPMError.busy }
                Machine.pause(milliseconds: 10)
            }
        }
    }
}

/// Any of libtss2's TCTIs.
final class LibraryPort: Port {
    private let tss: TSS
    private var tcti: OpaquePointer?

    init(_ address: Address, _ tss: TSS) throws {
        self.tss = tss
        var opened: OpaquePointer?
        let code = tss.pointee.TctiLdr_Initialize(address.text, &opened)
        guard code == 0 else {
            throw code == ResponseCode.transportError ? address.connectionError : TPMError.badAddress
        }
        tcti = opened
    }

    deinit { if tcti != nil { tss.pointee.TctiLdr_Finalize(&tcti) } }

    func exchange(_ command: Secret) throws -> [UInt8] {
        var response = [UInt8](repeating: 0, count: Connection.longestMessage)
        var count = Connection.longestMessage
        guard let calls = UnsafePointer<TSS2_TCTI_CONTEXT_COMMON_V1>(tcti)?.pointee,
            command.withExposedBytes({ calls.transmit(tcti, $0.count, $0.start) }) == 0,
            calls.receive(tcti, &count, &response, TSS2_TCTI_TIMEOUT_BLOCK) == 0, count >= Connection.headerBytes
        else { throw TPMError.absent }
        return Array(response.prefix(count))
    }
}
