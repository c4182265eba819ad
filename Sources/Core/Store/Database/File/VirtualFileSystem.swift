import CMortiseSQLite

/// The SQLite VFS through which one connection reaches one ``DatabaseFile``. See sqlite.org/vfs.html.
///
/// The connection must use `locking_mode = EXCLUSIVE`, so that its log needs no shared memory.
final class VirtualFileSystem {
    /// What SQLite holds for each file that it opens. The methods come first, as in `sqlite3_file`.
    private struct OpenFile {
        var methods: UnsafePointer<sqlite3_io_methods>?
        var file: Unmanaged<DatabaseFile>
        var part: DatabaseFile.Part
    }

    private typealias Handle = UnsafeMutablePointer<sqlite3_file>?

    let file: DatabaseFile
    let name: UnsafeMutablePointer<CChar>
    private let registration = UnsafeMutablePointer<sqlite3_vfs>.allocate(capacity: 1)

    init(_ file: DatabaseFile) {
        self.file = file
        let text = "mortise-\(UInt(bitPattern: registration))".utf8CString
        name = .allocate(capacity: text.count)
        _ = UnsafeMutableBufferPointer(start: name, count: text.count).initialize(from: text)

        // Randomness, time and the like are the default's.
        var system = sqlite3_vfs_find(nil).pointee
        system.zName = UnsafePointer(name)
        system.szOsFile = Int32(MemoryLayout<OpenFile>.size)
        system.pAppData = Unmanaged.passUnretained(file).toOpaque()
        system.xOpen = { system, _, handle, flags, granted in
            guard let file = system?.pointee.pAppData, let handle else { return SQLITE_CANTOPEN }
            handle.pointee.pMethods = nil
            guard flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL) != 0 else { return SQLITE_CANTOPEN }
            let opened = OpenFile(
                methods: VirtualFileSystem.methods, file: .fromOpaque(file),
                part: flags & SQLITE_OPEN_WAL == 0 ? .pages : .log)
            UnsafeMutableRawPointer(handle).initializeMemory(as: OpenFile.self, to: opened)
            granted?.pointee = flags
            return SQLITE_OK
        }
        // There is always a log, and never a rollback journal.
        system.xAccess = { _, path, _, exists in
            exists?.pointee = path.map { String(cString: $0).hasSuffix("-wal") } == true ? 1 : 0
            return SQLITE_OK
        }
        system.xDelete = { _, _, _ in SQLITE_OK }
        registration.initialize(to: system)
        sqlite3_vfs_register(registration, 0)
    }

    deinit {
        sqlite3_vfs_unregister(registration)
        registration.deallocate()
        name.deallocate()
    }

    /// Safe to share, since it is never written after it is created.
    private nonisolated(unsafe) static let methods: UnsafePointer<sqlite3_io_methods> = {
        var methods = sqlite3_io_methods()
        methods.iVersion = 1
        methods.xRead = { handle, start, count, offset in
            VirtualFileSystem.perform(on: handle) { file, part in
                let buffer = UnsafeMutableRawBufferPointer(start: start, count: Int(count))
                let filled = try file.read(part, into: buffer, at: Int(offset))
                buffer[filled...].initializeMemory(as: UInt8.self, repeating: 0)
                return filled == count ? SQLITE_OK : mortise_short_read
            }
        }
        methods.xWrite = { handle, start, count, offset in
            VirtualFileSystem.perform(on: handle) { file, part in
                try file.write(UnsafeRawBufferPointer(start: start, count: Int(count)), to: part, at: Int(offset))
                return SQLITE_OK
            }
        }
        methods.xSync = { handle, _ in
            VirtualFileSystem.perform(on: handle) { file, part in
                if part == .log { file.growByOneByte() }
                try file.sync(part)
                return SQLITE_OK
            }
        }
        methods.xFileSize = { handle, size in
            VirtualFileSystem.perform(on: handle) { file, part in
                size?.pointee = Int64(try file.size(of: part))
                return SQLITE_OK
            }
        }
        // The store erases the log itself, and the file is locked for as long as it is open.
        methods.xTruncate = { _, _ in SQLITE_OK }
        methods.xClose = { _ in SQLITE_OK }
        methods.xLock = { _, _ in SQLITE_OK }
        methods.xUnlock = { _, _ in SQLITE_OK }
        methods.xCheckReservedLock = { _, isReserved in
            isReserved?.pointee = 0
            return SQLITE_OK
        }
        methods.xFileControl = { _, _, _ in SQLITE_NOTFOUND }
        methods.xSectorSize = { _ in Int32(DatabaseFile.pageBytes) }
        // SQLite's own VFS assumes this too: a power cut during a write damages no bytes but those being written.
        methods.xDeviceCharacteristics = { _ in SQLITE_IOCAP_POWERSAFE_OVERWRITE }
        let kept = UnsafeMutablePointer<sqlite3_io_methods>.allocate(capacity: 1)
        kept.initialize(to: methods)
        return UnsafePointer(kept)
    }()

    private static func perform(on handle: Handle, _ body: (DatabaseFile, DatabaseFile.Part) throws -> Int32) -> Int32 {
        guard let opened = UnsafeRawPointer(handle)?.load(as: OpenFile.self) else { return SQLITE_IOERR }
        let file = opened.file.takeUnretainedValue()
        do { return try body(file, opened.part) } catch {
            file.failure = error
            return SQLITE_IOERR
        }
    }
}
