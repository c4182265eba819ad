import CMortiseTSS
import Glibc
import MortiseEngine

/// An open way to a TPM, which blocks until the response is whole.
protocol Port: AnyObject {
    func exchange(_ command: Secret) throws -> [UInt8]
}

/// A character device. libtss2 would send a command of its own at each opening, and give that one second.
final class DevicePort: Port {
    private let device: Descriptor

    init(_ path: String) throws {
        device = try Self.open(path)
        // A command must never be written over the start of a file.
        guard try device.status().st_mode & S_IFMT == S_IFCHR else { throw Fault.badAddress }
    }

    func exchange(_ command: Secret) throws -> [UInt8] {
        try device.write(command)
        var response: [UInt8] = []
        while response.count < Link.headerBytes || response.count < response.number(at: 2) {
            let part = try device.readSome(upTo: Link.longestMessage)
            guard part.count > 0, response.count + part.count <= Link.longestMessage else { throw Fault.absent }
            part.withExposedBytes { response += $0 }
        }
        return response
    }

    private static func open(_ path: String) throws -> Descriptor {
        let deadline = Machine.uptime + Limits.Wait.busyTPM
        while true {
            do { return try Descriptor(path: path, flags: O_RDWR) } catch {
                if error.code == EACCES || error.code == EPERM { throw Fault.notPermitted }
                // Without a resource manager, the kernel lets in one program at a time.
                guard error.code == EBUSY else { throw Fault.absent }
                guard Machine.uptime < deadline else { throw Fault.busy }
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
        let code = ResponseCode(value: tss.pointee.TctiLdr_Initialize(address.text, &opened))
        guard code.isSuccess else { throw code.isTransportError ? address.obstacle : Fault.badAddress }
        tcti = opened
    }

    deinit { if tcti != nil { tss.pointee.TctiLdr_Finalize(&tcti) } }

    func exchange(_ command: Secret) throws -> [UInt8] {
        var response = [UInt8](repeating: 0, count: Link.longestMessage)
        var count = Link.longestMessage
        guard let calls = UnsafePointer<TSS2_TCTI_CONTEXT_COMMON_V1>(tcti)?.pointee,
            command.withExposedBytes({ calls.transmit(tcti, $0.count, $0.start) }) == 0,
            calls.receive(tcti, &count, &response, TSS2_TCTI_TIMEOUT_BLOCK) == 0, count >= Link.headerBytes
        else { throw Fault.absent }
        return Array(response.prefix(count))
    }
}
