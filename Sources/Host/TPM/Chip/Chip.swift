import CMortiseTSS
import MortiseEngine

/// One conversation with a TPM, through ESAPI. It holds no handle of the chip's once it has ended.
///
/// A method throws a ``ResponseCode`` if a command fails, and a ``Fault`` if the chip cannot be reached.
final class Chip {
    let tss: mortise_tss
    let arena: Arena
    private(set) var esys: OpaquePointer?
    private let relay: Relay
    private let willLoad: (Chip) throws -> Void
    /// The sessions and objects that are still to be flushed.
    private var loaded: [Handle] = []
    /// Those whose secret ESAPI has been told.
    private var authorized: [Handle] = []
    private var hasLoaded = false

    /// What sessions are salted to and keys are made under, once it has been chosen.
    var parent: (key: StorageKey, handle: Handle)? { didSet { pinnedName = parent?.key.name ?? pinnedName } }
    /// The name of the key that was last expected, by which processes know that they mean the same chip.
    private(set) var pinnedName: [UInt8] = []
    /// The HMAC session, which is started when it is first needed.
    var runningSession: Handle?

    /// `willLoad` is called once, before the first session or object takes up room in the chip.
    init(over link: Link, with tss: TSS, willLoad: @escaping (Chip) throws -> Void) throws {
        (self.tss, arena, relay, self.willLoad) = (tss.pointee, Arena(tss), Relay(over: link), willLoad)
        try check(self.tss.Initialize(&esys, relay.tcti, nil))
    }

    deinit { tss.Finalize(&esys) }

    /// Whether a command was sent that the chip has yet to answer.
    var isAwaited: Bool { relay.failure as? Fault == .silent }

    func check(_ code: TSS2_RC) throws {
        guard code != 0 else { return }
        throw relay.failure ?? ResponseCode(value: code)
    }

    func claim() throws { if !exchange(&hasLoaded, with: true) { try willLoad(self) } }

    /// Runs a command that loads something, and returns its handle.
    func load(_ command: (UnsafeMutablePointer<Handle>) throws -> TSS2_RC) throws -> Handle {
        try claim()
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

    /// Has ESAPI forget something that stays in the chip. It would refuse to find anything else at the same number.
    func close(_ handle: Handle) {
        var closing = handle
        wipeSecret(of: handle)
        _ = tss.TR_Close(esys, &closing)
        noteGone(handle)
    }

    /// ESAPI frees its copy without wiping it.
    private func wipeSecret(of handle: Handle) {
        _ = tss.TR_SetAuth(esys, handle, arena.buffer([UInt8](repeating: 0, count: Algorithm.digestBytes)))
    }

    func noteGone(_ handle: Handle) {
        loaded.removeAll { $0 == handle }
        authorized.removeAll { $0 == handle }
        if handle == runningSession { runningSession = nil }
    }

    /// Flushes what is left. False if something may still be in the chip.
    func end() -> Bool {
        authorized.forEach(wipeSecret)
        for handle in loaded { try? flush(handle) }
        return loaded.isEmpty && relay.failure == nil
    }

    /// What has this number in the chip, or nil if nothing does or its hierarchy is disabled.
    func find(_ number: UInt32) throws -> Handle? {
        var handle = Handle.nothing
        return try unless(.handle) {
            try check(tss.TR_FromTPMPublic(esys, number, .nothing, .nothing, .nothing, &handle))
            return handle
        }
    }

    /// The digest of its public part, as ESAPI knows it.
    func name(of handle: Handle) throws -> [UInt8] {
        let name = arena.output(TPM2B_NAME.self)
        try check(tss.TR_GetName(esys, handle, name.slot))
        return try name.value.bytes
    }

    /// All that ESAPI knows of something that stays in the chip, none of it secret.
    func describe(_ handle: Handle) throws -> [UInt8] {
        var (bytes, count): (UnsafeMutablePointer<UInt8>?, Int) = (nil, 0)
        try check(tss.TR_Serialize(esys, handle, &bytes, &count))
        defer { tss.Free(bytes) }
        return Array(UnsafeBufferPointer(start: bytes, count: count))
    }

    /// The handle for such a description. The chip is not asked, so nobody on the way to it has a say.
    func handle(describedBy bytes: [UInt8]) throws -> Handle {
        var handle = Handle.nothing
        try check(tss.TR_Deserialize(esys, bytes, bytes.count, &handle))
        return handle
    }
}

/// What `body` returns, or nil if a command fails for that reason.
func unless<Result>(_ reasons: ResponseCode.Reason..., body: () throws -> Result) throws -> Result? {
    do { return try body() } catch let code as ResponseCode where reasons.contains(where: { $0 == code.reason }) {
        return nil
    }
}

/// Runs commands that take the owner's authority, which is free unless someone has set a password.
func asOwner<Result>(_ body: () throws -> Result) throws -> Result {
    guard let result = try unless(.badAuth, body: body) else { throw Fault.ownerPassword }
    return result
}
