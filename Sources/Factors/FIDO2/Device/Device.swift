import CMortiseFido2

/// An open key: libfido2's handle, running over a ``Link``. One thread at a time may use it.
///
/// Other threads and programs are shut out only during a request, so a PIN prompt holds up nobody.
final class Device {
    /// Nil for a key behind a socket.
    let devicePath: String?
    private(set) var features = Features()
    private var handle = fido_dev_new()
    private let link: Link

    var modelInfo: ModelInfo { ModelInfo(model: features.model, mark: link.mark) }

    /// How long the key has been asking for a touch. Any thread may ask.
    var timeBlinking: Duration? { link.queue.timeBlinking }

    /// A thread that takes the key over gives it its own.
    var cancellation: Cancellation {
        get { link.cancellation }
        set { link.cancellation = newValue }
    }

    init(at address: String, unless cancellation: Cancellation) throws(Fault) {
        // Its setting is per thread. Without it, a key that is slow to describe itself would pass for a U2F one.
        fido_init(FIDO_DISABLE_U2F_FALLBACK)
        devicePath = Endpoint.isSocket(address) ? nil : address
        link = try Link(to: address, unless: cancellation)
        try Fault.check(handle)
        try request { [link] in link.attach(to: $0) }
        guard fido_dev_is_fido2(handle) else { return }

        var info = fido_cbor_info_new()
        defer { fido_cbor_info_free(&info) }
        try Fault.check(info)
        try Fault.check(link.repeatingGreeting { fido_dev_get_cbor_info(handle, info) })
        features = Features(info: info)
    }

    deinit {
        if handle != nil { fido_dev_close(handle) }
        fido_dev_free(&handle)
    }

    /// How many wrong PINs the key will still take, if it tells.
    func pinTriesLeft() throws(Fault) -> Int? {
        var tries: Int32 = 0
        do {
            try request { fido_dev_get_retry_count($0, &tries) }
        } catch {
            guard case .unexpected = error else { throw error }
            return nil
        }
        return Int(tries)
    }

    /// Returns once the key is touched. It asks for nothing else, so it suits a key that may be anyone's.
    func awaitTouch() throws(Fault) {
        try request(needingTouch: true) { key in
            var touched: Int32 = 0
            var status = fido_dev_get_touch_begin(key)
            if status == FIDO_OK { status = fido_dev_get_touch_status(key, &touched, -1) }
            // libfido2 passes off a failed read as "not yet".
            return status == FIDO_OK && touched == 0 ? FIDO_ERR_RX : status
        }
    }

    /// Makes one call into libfido2, with the key to itself.
    func request(needingTouch: Bool = false, _ call: (OpaquePointer?) -> Int32) throws(Fault) {
        try link.beginTurn(lasting: needingTouch ? Timeouts.touch : Timeouts.answer)
        defer { link.endTurn() }
        let status = call(handle)
        guard status != FIDO_OK else { return }
        guard let fault = link.fault else {
            throw status == FIDO_ERR_UV_INVALID
                ? .wrongFingerprint(triesLeft: fingerprintTriesLeft()) : Fault(status: status)
        }
        // A key may blink for a request that should not need it.
        if needingTouch || timeBlinking != nil { withdrawRequest() }
        throw fault == .silent && needingTouch ? .untouched : fault
    }

    /// For use within a turn. Only keys of CTAP 2.1 tell.
    private func fingerprintTriesLeft() -> Int? {
        var tries: Int32 = 0
        link.allow(Timeouts.answer)
        guard fido_dev_supports_permissions(handle), fido_dev_get_uv_retry_count(handle, &tries) == FIDO_OK else {
            return nil
        }
        return Int(tries)
    }

    /// Stops the key from waiting for a touch, and lets it say so, so that the next request finds it idle.
    private func withdrawRequest() {
        link.windDown()
        var touched: Int32 = 0
        if fido_dev_cancel(handle) == FIDO_OK { fido_dev_get_touch_status(handle, &touched, -1) }
    }
}
