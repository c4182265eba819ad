import CMortiseTSS
import MortiseEngine

/// An ESAPI context for one series of commands. After ``end()``, it holds no handle in the chip.
///
/// A method throws a ``ResponseCode`` if a command fails, and a ``TPMError`` if the chip cannot be reached.
final class Chip {
    let tss: mortise_tss
    let arena: Arena
    private(set) var esys: OpaquePointer?
    private let adapter: TCTIAdapter
    private let willLoad: (Chip) throws -> Void
    /// The sessions and objects that are still to be flushed.
    private var loaded: [Handle] = []
    /// The handles whose secret has been given to ESAPI, and must be wiped.
    private var authorized: [Handle] = []
    private var hasLoaded = false

    /// The storage key, once it is chosen. Sessions are salted with it, and keys are created under it.
    var parent: (key: StorageKey, handle: Handle)? { didSet { pinnedName = parent?.key.name ?? pinnedName } }
    /// The name of the storage key that was last expected. Processes use it to tell that they mean the same chip.
    private(set) var pinnedName: [UInt8] = []
    /// The HMAC session, which is started when it is first needed.
    var runningSession: Handle?

    /// `willLoad` is called once, before the first session or object takes up room in the chip.
    init(over connection: Connection, with tss: TSS, willLoad: @escaping (Chip) throws -> Void) throws {
        self.tss = tss.pointee
        self.willLoad = willLoad
        arena = Arena(tss)
        adapter = TCTIAdapter(over: connection)
        try check(self.tss.Initialize(&esys, adapter.tcti, nil))
    }

    deinit { tss.Finalize(&esys) }

    /// Whether a command was sent that the chip has yet to answer.
    var hasTimedOut: Bool { adapter.failure as? TPMError == .timedOut }

    func check(_ code: TSS2_RC) throws {
        guard code != 0 else { return }
        throw adapter.failure ?? ResponseCode(value: code)
    }

    func prepareToLoad() throws { if !exchange(&hasLoaded, with: true) { try willLoad(self) } }

    /// Runs a command that loads something, and returns its handle.
    func load(_ command: (UnsafeMutablePointer<Handle>) throws -> TSS2_RC) throws -> Handle {
        try prepareToLoad()
        var handle = Handle.nothing
        try check(command(&handle))
        loaded.append(handle)
        return handle
    }

    /// Tells ESAPI the secret of an object or an index. That goes into HMACs, and never to the chip.
    func authorize(_ handle: Handle, with secret: Secret) throws {
        try check(tss.TR_SetAuth(esys, handle, arena.buffer(secret)))
        authorized.append(handle)
    }

    func flush(_ handle: Handle) throws {
        try check(tss.FlushContext(esys, handle))
        noteGone(handle)
    }

    /// Closes ESAPI's handle for a persistent object or index. ESAPI would otherwise refuse a new one at that number.
    func close(_ handle: Handle) {
        var closing = handle
        wipeSecret(of: handle)
        _ = tss.TR_Close(esys, &closing)
        noteGone(handle)
    }

    /// Overwrites ESAPI's copy of a secret, which it would free without wiping.
    private func wipeSecret(of handle: Handle) {
        _ = tss.TR_SetAuth(esys, handle, arena.buffer([UInt8](repeating: 0, count: Algorithm.digestBytes)))
    }

    func noteGone(_ handle: Handle) {
        loaded.removeAll { $0 == handle }
        authorized.removeAll { $0 == handle }
        if handle == runningSession { runningSession = nil }
    }

    /// Flushes every remaining handle. Returns false if something may still be loaded in the chip.
    func end() -> Bool {
        authorized.forEach(wipeSecret)
        for handle in loaded { try? flush(handle) }
        return loaded.isEmpty && adapter.failure == nil
    }

    /// The handle for the object or index at `number`. Nil if there is none, or its hierarchy is disabled.
    func find(_ number: UInt32) throws -> Handle? {
        var handle = Handle.nothing
        return try nilIfFails(.handle) {
            try check(tss.TR_FromTPMPublic(esys, number, .nothing, .nothing, .nothing, &handle))
            return handle
        }
    }

    /// The TPM name, which is the digest of the public area, as ESAPI has it cached.
    func name(of handle: Handle) throws -> [UInt8] {
        let name = arena.output(TPM2B_NAME.self)
        try check(tss.TR_GetName(esys, handle, name.slot))
        return try name.value.bytes
    }

    /// Serializes ESAPI's metadata for a persistent object or index. None of it is secret.
    func describe(_ handle: Handle) throws -> [UInt8] {
        var bytes: UnsafeMutablePointer<UInt8>?
        var count = 0
        try check(tss.TR_Serialize(esys, handle, &bytes, &count))
        defer { tss.Free(bytes) }
        return Array(UnsafeBufferPointer(start: bytes, count: count))
    }

    /// Restores a handle from ``describe(_:)``. No command is sent, so an attacker on the bus cannot affect it.
    func handle(describedBy bytes: [UInt8]) throws -> Handle {
        var handle = Handle.nothing
        try check(tss.TR_Deserialize(esys, bytes, bytes.count, &handle))
        return handle
    }
}

/// Runs `body`, and returns nil if a command in it fails for one of `reasons`.
func nilIfFails<Result>(_ reasons: ResponseCode.Reason..., body: () throws -> Result) throws -> Result? {
    do { return try body() } catch let code as ResponseCode where reasons.contains(where: { $0 == code.reason }) {
        return nil
    }
}

/// Runs commands that need owner authorization. That is the empty password, unless someone has set one.
func asOwner<Result>(_ body: () throws -> Result) throws -> Result {
    guard let result = try nilIfFails(.badAuth, body: body) else { throw TPMError.ownerPassword }
    return result
}
