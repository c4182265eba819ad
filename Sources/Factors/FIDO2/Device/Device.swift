import CMortiseFido2

/// An open key: libfido2's handle, running over a ``HIDTransport``. One thread at a time may use it.
///
/// The key is locked against other threads and programs only during a request, so a PIN prompt blocks nobody.
final class Device {
    /// Nil for a key behind a socket.
    let devicePath: String?
    private(set) var features = Features()
    private var handle = fido_dev_new()
    private let transport: HIDTransport

    var modelInfo: ModelInfo { ModelInfo(model: features.model, serial: transport.endpoint.serial) }

    /// How long the key has been waiting for a touch. Safe to read from any thread.
    var timeBlinking: Duration? { transport.queue.timeBlinking }

    /// A thread that takes over the device sets its own cancellation here.
    var cancellation: Cancellation {
        get { transport.cancellation }
        set { transport.cancellation = newValue }
    }

    init(at address: String, unless cancellation: Cancellation) throws(KeyError) {
        // This setting is per thread. Without it, a key that is slow to answer getInfo would be taken for a U2F key.
        fido_init(FIDO_DISABLE_U2F_FALLBACK)
        transport = try HIDTransport(to: address, unless: cancellation)
        devicePath = transport.endpoint.isSocket ? nil : address
        try KeyError.check(handle)
        try request { [transport] in transport.attach(to: $0) }
        guard fido_dev_is_fido2(handle) else { return }

        var info = fido_cbor_info_new()
        defer { fido_cbor_info_free(&info) }
        try KeyError.check(info)
        try KeyError.check(transport.replayingInfo { fido_dev_get_cbor_info(handle, info) })
        features = Features(info: info)
    }

    deinit {
        if handle != nil { fido_dev_close(handle) }
        fido_dev_free(&handle)
    }

    /// The key's PIN retry count, or nil if it does not report one.
    func pinTriesLeft() throws(KeyError) -> Int? {
        var tries: Int32 = 0
        do {
            try request { fido_dev_get_retry_count($0, &tries) }
        } catch {
            guard case .unexpected = error else { throw error }
            return nil
        }
        return Int(tries)
    }

    /// Waits for a touch. It sends no credential or PIN, so it is safe for a key that may be someone else's.
    func awaitTouch() throws(KeyError) {
        try request(needingTouch: true) { key in
            var touched: Int32 = 0
            var status = fido_dev_get_touch_begin(key)
            if status == FIDO_OK { status = fido_dev_get_touch_status(key, &touched, -1) }
            // libfido2 reports a failed read as "not touched yet".
            return status == FIDO_OK && touched == 0 ? FIDO_ERR_RX : status
        }
    }

    /// Makes one call into libfido2, with exclusive use of the key.
    func request(needingTouch: Bool = false, _ call: (OpaquePointer?) -> Int32) throws(KeyError) {
        try transport.beginTurn(lasting: needingTouch ? Timeouts.touch : Timeouts.answer)
        defer { transport.endTurn() }
        let status = call(handle)
        guard status != FIDO_OK else { return }
        guard let failure = transport.failure else {
            throw status == FIDO_ERR_UV_INVALID
                ? .wrongFingerprint(triesLeft: fingerprintTriesLeft()) : KeyError(status: status)
        }
        // A key may wait for a touch even in a request that should need none.
        if needingTouch || timeBlinking != nil { withdrawRequest() }
        throw failure == .noAnswer && needingTouch ? .untouched : failure
    }

    /// Call it only within `request`. Only CTAP 2.1 keys report this count.
    private func fingerprintTriesLeft() -> Int? {
        var tries: Int32 = 0
        transport.allow(Timeouts.answer)
        guard fido_dev_supports_permissions(handle), fido_dev_get_uv_retry_count(handle, &tries) == FIDO_OK else {
            return nil
        }
        return Int(tries)
    }

    /// Cancels the key's wait for a touch and reads its reply, so that the next request finds it idle.
    private func withdrawRequest() {
        transport.windDown()
        var touched: Int32 = 0
        if fido_dev_cancel(handle) == FIDO_OK { fido_dev_get_touch_status(handle, &touched, -1) }
    }
}
