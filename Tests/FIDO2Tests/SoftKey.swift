import Foundation
import MortiseCore
import MortiseFIDO2
import Testing

/// A running software key, which ends with this object.
final class SoftKey: Sendable {
    struct Stats: Decodable {
        let requests: Int
        let blinks: Int
        let touches: Int
        let pinAttempts: Int
        let pinRetries: Int
        let cancels: Int
        let waiting: Bool
    }

    static let pin = "123456"

    private let folder: Folder
    private let process = Process()

    var path: String { folder.path + "/key" }
    var address: String { "unix:" + path }
    var factor: SecurityKey { SecurityKey(devices: [address]) }
    var stats: Stats { get throws { try JSONDecoder().decode(Stats.self, from: Data(send("stats").utf8)) } }

    init(_ options: [String] = []) throws {
        folder = try Folder()
        let script = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "../SoftKey/softkey.py")
        let output = Pipe()
        process.executableURL = URL(filePath: "/usr/bin/python3")
        process.arguments = [script.path, "serve", path] + options
        process.standardOutput = output
        try process.run()
        let greeting = try output.fileHandleForReading.read(upToCount: 6)
        try #require(greeting == Data("ready\n".utf8), "The software key needs python3-cryptography and python3-cbor2")
    }

    static func withPIN(_ options: [String] = []) throws -> SoftKey { try SoftKey(["--pin", pin] + options) }

    deinit {
        if process.isRunning { process.terminate() }
        // It removes its sockets as it ends, which would trip up the removal of their folder.
        try? waitUntil { !process.isRunning }
    }

    func control(_ commands: String...) throws {
        for command in commands { try #require(try send(command) == "ok\n") }
    }

    /// Enrols this key, giving the right PIN if asked.
    func enroll(uv: String? = nil) throws -> (secret: [UInt8], state: [UInt8]) {
        let options = uv.map { ["uv": $0] } ?? [:]
        let (secret, state) = try factor.enroll(.init(conversation: Person(typing: Self.pin), options: options))
        return (secret.bytes, state)
    }

    private func send(_ command: String) throws -> String {
        let socket = try UnixSocket.connected(to: path + ".control")
        try socket.write(contentsOf: Data((command + "\n").utf8))
        return String(decoding: try socket.readToEnd() ?? Data(), as: UTF8.self)
    }
}

/// A temporary folder, which goes with this object.
final class Folder: Sendable {
    let path = NSTemporaryDirectory() + "fido2-" + UUID().uuidString.prefix(13)

    init() throws { try FileManager.default.createDirectory(atPath: path, withIntermediateDirectories: false) }

    deinit { try? FileManager.default.removeItem(atPath: path) }
}

enum UnixSocket {
    static func connected(to path: String) throws -> FileHandle { try make(path) { connect($0, $1, $2) } }

    static func listening(at path: String) throws -> FileHandle {
        try make(path) { bind($0, $1, $2) == 0 ? listen($0, 8) : -1 }
    }

    private static func make(
        _ path: String, _ attach: (Int32, UnsafePointer<sockaddr>?, socklen_t) -> Int32
    ) throws -> FileHandle {
        var address = sockaddr_un()
        address.sun_family = sa_family_t(AF_UNIX)
        try #require(path.utf8.count < MemoryLayout.size(ofValue: address.sun_path))
        withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: path.utf8) }
        let descriptor = socket(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0)
        let handle = FileHandle(fileDescriptor: descriptor, closeOnDealloc: true)
        let result = withUnsafeBytes(of: address) {
            attach(descriptor, $0.baseAddress?.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
        }
        try #require(result == 0)
        return handle
    }
}
