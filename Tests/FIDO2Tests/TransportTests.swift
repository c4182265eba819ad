import Foundation
import MortiseCore
@_spi(System) import MortiseSystem
import Testing

@testable import MortiseFIDO2

@Suite struct TransportTests {
    @Test func aDeviceThatSaysNothingDoesNotHideTheKeyBehindIt() throws {
        let key = try SoftKey()
        let folder = try Folder()
        let state = try key.enroll().state
        let mute = try UnixSocket.listening(at: folder.path + "/mute")
        let factor = SecurityKey(devices: ["unix:\(folder.path)/mute", key.address])
        try Background { try factor.probe(state: state) }.value()
        try mute.close()
    }

    @Test func aDeviceThatOnlyEverSendsKeepalivesHangsNothing() throws {
        let folder = try Folder()
        let listener = try UnixSocket.listening(at: folder.path + "/key")
        let device = Background {
            let client = accept(listener.fileDescriptor, nil, nil)
            defer { close(client) }
            let keepalive: [UInt8] = [0xff, 0xff, 0xff, 0xff, 0xbb, 0, 1, 1] + repeatElement(0, count: 56)
            while send(client, keepalive, keepalive.count, Int32(MSG_NOSIGNAL)) > 0 { usleep(1000) }
        }
        let factor = SecurityKey(devices: ["unix:\(folder.path)/key"])
        let enrolment = Background { try factor.enroll(.init(conversation: Person())) }
        expectFailure(.absent, "does not answer") { try enrolment.value() }
        try device.value()
    }

    @Test func aPathThatIsNoKeyIsNamedAndLeftAlone() throws {
        let folder = try Folder()
        let file = URL(filePath: folder.path + "/notes")
        try Data("notes".utf8).write(to: file)
        for address in [file.path, folder.path, "unix:", "unix:\(folder.path)/" + String(repeating: "x", count: 200)] {
            expectFailure(.absent, "cannot be opened") {
                try SecurityKey(devices: [address]).enroll(.init(conversation: Person()))
            }
        }
        #expect(try Data(contentsOf: file) == Data("notes".utf8))
    }

    @Test func aKeyThatMayNotBeOpenedSaysSo() throws {
        let key = try SoftKey()
        let state = try key.enroll().state
        try #require(chmod(key.path, 0) == 0)
        let probe = Background {
            // Root ignores modes, so this one short-lived thread checks files as nobody. For others it does nothing.
            typealias SetUser = @convention(c) (uid_t) -> Int32
            _ = unsafeBitCast(try #require(dlsym(dlopen(nil, RTLD_NOW), "setfsuid")), to: SetUser.self)(65534)
            try key.factor.probe(state: state)
        }
        expectFailure(.absent, "no permission") { try probe.value() }
    }

    /// A raw pseudo-terminal stands in for hidraw: a character device that takes 65 bytes and gives 64.
    @Test func aCharacterDeviceGetsNumberedReportsAndHonoursOtherProgramsLocks() throws {
        let key = try SoftKey.withPIN()
        let (secret, state) = try key.enroll()
        var (near, far, raw): (Int32, Int32, termios) = (-1, -1, termios())
        cfmakeraw(&raw)
        try #require(openpty(&far, &near, nil, &raw, nil) == 0)
        let path = try FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/\(near)")
        let kernel = FileHandle(fileDescriptor: far, closeOnDealloc: true)
        let socket = try UnixSocket.connected(to: key.path)
        let outward = Background {
            defer { shutdown(socket.fileDescriptor, Int32(SHUT_RDWR)) }
            while let report = try? kernel.read(upToCount: 65), report.first == 0 {
                try socket.write(contentsOf: report.dropFirst())
            }
        }
        let inward = Background {
            // hidraw also shows what the key tells other programs, such as that it is busy.
            let overheard = Data([0x7f, 0, 0, 0, 0xbf, 0, 1, 0x06] + repeatElement(0, count: 56))
            while let report = try socket.read(upToCount: 64), report.count == 64 {
                let startsMessage = report[report.startIndex + 4] >= 0x80
                try kernel.write(contentsOf: startsMessage ? overheard + report : report)
            }
        }

        let factor = SecurityKey(devices: [path])
        #expect(try factor.derive(state: state, asking: Person(typing: SoftKey.pin)).bytes == secret)
        #expect(flock(near, LOCK_EX | LOCK_NB) == 0)
        expectFailure(.absent, "busy") { try factor.probe(state: state) }
        close(near)
        try outward.value()
        try inward.value()
    }

    @Test func onlyFIDODevicesOnUSBAreListed() throws {
        let folder = try Folder()
        let fido: [UInt8] = [0x06, 0xd0, 0xf1, 0x09, 0x01, 0xa1, 0x01, 0xc0]
        let devices: [(bus: String, descriptor: [UInt8])] = [
            ("0003", [0x05, 0x01, 0x09, 0x06]),  // A keyboard.
            ("0003", fido),
            ("0005", fido),  // Bluetooth.
            ("0003", [0x27, 0x06, 0xd0, 0xf1, 0x00]),  // The same bytes, inside another item.
            ("0003", [0x06, 0xd0]),  // Cut short.
        ]
        for (number, device) in devices.enumerated() {
            let home = URL(filePath: "\(folder.path)/hidraw\(number)/device")
            try FileManager.default.createDirectory(at: home, withIntermediateDirectories: true)
            let facts =
                "DRIVER=hid-generic\nHID_ID=\(device.bus):00001209:00000001\nHID_UNIQ=\(number == 1 ? "A17" : "")\n"
            try Data(facts.utf8).write(to: home.appending(path: "uevent"))
            try Data(device.descriptor).write(to: home.appending(path: "report_descriptor"))
        }
        #expect(USBKeys.paths(describedIn: folder.path) == ["/dev/hidraw1"])
        #expect(USBKeys.paths(describedIn: folder.path + "/missing").isEmpty)
        for (number, serial) in [(0, ""), (1, "A17")] {
            #expect(
                USBKeys.serialNumber(at: "\(folder.path)/hidraw\(number)", describedIn: folder.path)
                    == Array(serial.utf8))
        }
    }
}
