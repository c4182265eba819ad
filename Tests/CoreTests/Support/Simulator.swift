import Foundation
import Testing

/// A TPM of one test's own: Debian's swtpm, on a Unix socket.
final class Simulator: @unchecked Sendable {
    let state: Folder
    private let root = Folder.temporary()
    private var process: Process?

    var tcti: String { "swtpm:path=\(root.path)/tpm" }

    /// With `contents`, it is the very chip that they were taken from.
    init(_ contents: Folder.Contents = [:]) throws {
        state = root["state"]
        try state.replace(with: contents)
        try start()
    }

    deinit {
        stop()
        root.discard()
    }

    func start() throws {
        for name in root.names where name != "state" { try root.remove(name) }
        let process = Process()
        process.executableURL = URL(filePath: "/usr/bin/swtpm")
        process.arguments = [
            "socket", "--tpm2", "--tpmstate", "dir=\(state.path)", "--flags", "not-need-init,startup-clear",
            "--server", "type=unixio,path=\(root.path)/tpm", "--ctrl", "type=unixio,path=\(root.path)/tpm.ctrl",
        ]
        process.standardOutput = FileHandle.nullDevice
        process.standardError = FileHandle.nullDevice
        try process.run()
        self.process = process
        for _ in 0..<1000 {
            if (try? tool("getrandom", "--hex", "1")) != nil { return }
            usleep(10000)
        }
        try tool("getrandom", "--hex", "1")
    }

    /// Cuts its power.
    func stop() {
        guard let process = process.take() else { return }
        kill(process.processIdentifier, SIGKILL)
        while process.isRunning { usleep(1000) }
    }

    /// Runs one of tpm2-tools, and returns what it printed.
    @discardableResult
    func tool(_ name: String, _ arguments: String...) throws -> String {
        let process = Process()
        let output = Pipe()
        process.executableURL = URL(filePath: "/usr/bin/tpm2_\(name)")
        process.arguments = ["--tcti", tcti] + arguments
        process.standardOutput = output
        process.standardError = output
        try process.run()
        let text = String(decoding: output.fileHandleForReading.readDataToEndOfFile(), as: UTF8.self)
        try output.fileHandleForReading.close()
        while process.isRunning { usleep(1000) }
        guard process.terminationStatus == 0 else { throw CocoaError(.executableLoad, userInfo: ["output": text]) }
        return text
    }

    /// The handles of one sort, such as "nv-index".
    func handles(_ sort: String) throws -> [String] {
        try tool("getcap", "handles-\(sort)").split(separator: "\n").map { String($0.dropFirst(2)) }
    }

    /// All that Mortise should leave behind only while a vault needs it.
    var resources: [String] { get throws { try ["nv-index", "transient", "loaded-session"].flatMap(handles) } }
}

/// The kind of device key that a ``Bench`` gets. As a trait, it runs a test once with each.
struct DeviceKinds: TestTrait, SuiteTrait, TestScoping {
    @TaskLocal static var isTPM = false

    let choices: [Bool]

    var isRecursive: Bool { true }

    func provideScope(for test: Test, testCase: Test.Case?, performing function: () async throws -> Void) async throws {
        for isTPM in choices { try await Self.$isTPM.withValue(isTPM) { try await function() } }
    }
}

extension Trait where Self == DeviceKinds {
    static var withEachDeviceKey: Self { DeviceKinds(choices: [false, true]) }

    static var withTPM: Self { DeviceKinds(choices: [true]) }
}
