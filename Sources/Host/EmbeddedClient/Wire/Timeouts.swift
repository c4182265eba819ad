/// How long one request may keep its caller waiting. Time that the person takes to answer does not count.
struct Timeouts: BitwiseCopyable {
    private static let usualSeconds = 10
    /// A notice may ask for a touch, which a security key awaits for 30 seconds.
    private static let secondsAfterNotice = 35
    /// All waits together may take this many times the longest, so that a slow trickle of frames ends too.
    private static let waitsInAll: Int64 = 4

    /// For an agent that has already timed out in this login. One that is only busy still gets the request.
    static var afterTimeout: Timeouts { Timeouts(usual: 250, afterNotice: 250) }

    /// For an app, which may be waiting for a plugin, a queue or an authority, and whose signals are its own business.
    static var forApp: Timeouts {
        var timeouts = Timeouts(usual: 120_000, afterNotice: 300_000)
        timeouts.endOnInterrupt = false
        return timeouts
    }

    /// Whether Ctrl-C ends a wait for the person.
    private(set) var endOnInterrupt = true
    // In milliseconds.
    private let usual: Int64
    private let afterNotice: Int64
    private var left: Int64

    /// These limits with a longer total, since a sign-in may keep the person busy on another device for minutes.
    var forSignIn: Timeouts {
        var longer = self
        longer.left *= 4
        return longer
    }

    init(timeoutSeconds: Int?) {
        self.init(
            usual: 1000 * Int64(timeoutSeconds ?? Self.usualSeconds),
            afterNotice: 1000 * Int64(timeoutSeconds ?? Self.secondsAfterNotice))
    }

    private init(usual: Int64, afterNotice: Int64) {
        self.usual = usual
        self.afterNotice = afterNotice
        left = afterNotice * Self.waitsInAll
    }

    mutating func wait<Value: ~Copyable>(isAfterNotice: Bool = false, _ body: (Deadline) throws(ClientError) -> Value)
        throws(ClientError) -> Value
    {
        let start = Deadline.now
        defer { left -= Deadline.now - start }
        return try body(Deadline(time: start + min(isAfterNotice ? afterNotice : usual, left)))
    }
}
