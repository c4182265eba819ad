import Glibc

/// The hidraw paths of the FIDO keys on USB, going by the kernel's description of each device in `folder`.
///
/// libfido2's own list leaves out a key that it may not open, so "no permission" would read as "no key".
func usbKeyPaths(describedIn folder: String = "/sys/class/hidraw") -> [String] {
    let usbBus = Array("HID_ID=0003:".utf8)
    return entries(of: folder).sorted()
        .filter { name in
            facts(of: name, in: folder).contains { $0.starts(with: usbBus) }
                && declaresFIDO(contents(of: "\(folder)/\(name)/device/report_descriptor"))
        }
        .map { "/dev/\($0)" }
}

/// The serial number of the hidraw device at `path`. Empty if it shows none.
func usbSerialNumber(at path: String, describedIn folder: String = "/sys/class/hidraw") -> [UInt8] {
    guard let resolved = realpath(path, nil) else { return [] }
    defer { free(resolved) }
    let name = String(cString: resolved).split(separator: "/").last ?? ""
    let key = Array("HID_UNIQ=".utf8)
    return Array(facts(of: String(name), in: folder).first { $0.starts(with: key) }?.dropFirst(key.count) ?? [])
}

private func facts(of name: String, in folder: String) -> [ArraySlice<UInt8>] {
    contents(of: "\(folder)/\(name)/device/uevent").split(separator: UInt8(ascii: "\n"))
}

/// Whether a HID report descriptor has a Usage Page item that names the FIDO Alliance's page.
private func declaresFIDO(_ descriptor: [UInt8]) -> Bool {
    var rest = descriptor[...]
    while let prefix = rest.popFirst() {
        let length = prefix & 3 == 3 ? 4 : Int(prefix & 3)
        let value = rest.prefix(length).reversed().reduce(0) { $0 << 8 | UInt32($1) }
        if prefix & ~3 == 0x04, value == 0xf1d0 { return true }
        rest = rest.dropFirst(length)
    }
    return false
}

private func entries(of folder: String) -> [String] {
    guard let directory = opendir(folder) else { return [] }
    defer { closedir(directory) }
    var names: [String] = []
    while let entry = readdir(directory) {
        // Read in place, since an entry is only as long as its name.
        let start = UnsafeRawPointer(entry) + (MemoryLayout<dirent>.offset(of: \.d_name) ?? 0)
        names.append(String(cString: start.assumingMemoryBound(to: CChar.self)))
    }
    return names.filter { !$0.hasPrefix(".") }
}

/// A file of sysfs, which gives at most a page and gives it at once. Empty if it cannot be read.
private func contents(of path: String) -> [UInt8] {
    let descriptor = open(path, O_RDONLY | O_CLOEXEC)
    guard descriptor >= 0 else { return [] }
    defer { close(descriptor) }
    var bytes = [UInt8](repeating: 0, count: 4096)
    let count = read(descriptor, &bytes, bytes.count)
    return Array(bytes.prefix(max(count, 0)))
}
