import MortiseCore
import MortiseTerminal

/// An HTTP response. Only a signed response means anything to a device; the JSON ones are for people and monitors.
struct Reply {
    let status: UInt32
    let body: [UInt8]
    var headers = [("Content-Type", "application/json")]

    static let healthy = Reply(text: "ok\n")
    static let unhealthy = Reply(503, JSON(["error": RequestHandler.noDatabase.json]))
    static let notFound = Reply(404, .notFound, "There is nothing here.", "This is a Mortise authority. Use `mortise`.")
    static let unverifiable = Reply(400, .badInput, "The request is no signed petition.", "Use `mortise` to send one.")
    static let overloaded = Reply(503, JSON(["error": WorkQueue.busy.json]))

    static func tooLarge(limit: Int) -> Reply {
        Reply(413, .badInput, "A request of this sort holds up to \(limit >> 10) KiB.", "Send less at a time.")
    }

    static func wrongMethod(allowed: String) -> Reply {
        var reply = Reply(405, .badInput, "That method is not allowed here.", "Use \(allowed).")
        reply.headers.append(("Allow", allowed))
        return reply
    }

    init(_ response: AuthorityResponse, signed: [UInt8]) {
        body = signed
        headers = [("Content-Type", "application/octet-stream")]
        guard case .refused(let error) = response else {
            status = 200
            return
        }
        status =
            switch error.code {
            case .badInput: 400
            case .wrongSecret: 401
            case .refused, .reconnect: 403
            case .notFound: 404
            case .failed: 409
            case .wait: 429
            case .unavailable: 503
            case .unenrolled, .damaged, .inputNeeded, .cancelled: 500
            }
    }

    private init(text: String) {
        status = 200
        body = Array(text.utf8)
        headers = [("Content-Type", "text/plain")]
    }

    private init(_ status: UInt32, _ document: JSON) {
        self.status = status
        body = Array((document.text + "\n").utf8)
    }

    private init(_ status: UInt32, _ code: MortiseError.Code, _ message: String, _ advice: String) {
        self.init(status, JSON(["error": MortiseError(code, message, advice: advice).json]))
    }
}
