import Glibc

/// The FIDO keys on USB, going by the kernel's description of each hidraw device in `folder`.
///
/// libfido2's own list leaves out a key that it may not open, so "no permission" would read as "no key".
@_spi(System) public enum USBKeys {
    /// Their device files.
    public static func paths(describedIn folder: String = "/sys/class/hidraw") -> [String] {
        let usbBus = Array("HID_ID=0003:".utf8)
        return SystemFiles.names(in: folder).sorted()
            .filter { name in
                properties(of: name, in: folder).contains { $0.starts(with: usbBus) }
                    && declaresFIDO(SystemFiles.contents(of: "\(folder)/\(name)/device/report_descriptor"))
            }
            .map { "/dev/\($0)" }
    }

    /// The serial number of the hidraw device at `path`. Empty if it shows none.
    public static func serialNumber(at path: String, describedIn folder: String = "/sys/class/hidraw") -> [UInt8] {
        guard let resolved = realpath(path, nil) else { return [] }
        defer { free(resolved) }
        let name = String(cString: resolved).split(separator: "/").last ?? ""
        let key = Array("HID_UNIQ=".utf8)
        return Array(
            properties(of: String(name), in: folder).first { $0.starts(with: key) }?.dropFirst(key.count) ?? [])
    }

    private static func properties(of name: String, in folder: String) -> [ArraySlice<UInt8>] {
        SystemFiles.contents(of: "\(folder)/\(name)/device/uevent").split(separator: UInt8(ascii: "\n"))
    }

    /// Whether a HID report descriptor has a Usage Page item that names the FIDO Alliance's page.
    private static func declaresFIDO(_ descriptor: [UInt8]) -> Bool {
        var rest = descriptor[...]
        while let prefix = rest.popFirst() {
            let length = prefix & 3 == 3 ? 4 : Int(prefix & 3)
            let value = rest.prefix(length).reversed().reduce(0) { $0 << 8 | UInt32($1) }
            if prefix & ~3 == 0x04, value == 0xf1d0 { return true }
            rest = rest.dropFirst(length)
        }
        return false
    }
}
