import MortiseCore
import MortiseTerminal

/// An HTTP response. Devices only accept signed responses; the JSON ones are for people and monitoring.
struct Reply {
    let status: UInt32
    let body: [UInt8]
    var headers = [("Content-Type", "application/json")]

    static let healthy = Reply(status: 200, body: Array("ok\n".utf8), headers: [("Content-Type", "text/plain")])
    static let unhealthy = Reply(503, RequestHandler.noDatabase)
    static let notFound = Reply(404, .notFound, "There is nothing here.", "This is a Mortise authority. Use `mortise`.")
    static let unverifiable = Reply(400, .badInput, "The request is no signed petition.", "Use `mortise` to send one.")
    static let overloaded = Reply(503, WorkQueue.busy)

    static func tooLarge(limit: Int) -> Reply {
        Reply(413, .badInput, "A request of this sort holds up to \(limit >> 10) KiB.", "Send less at a time.")
    }

    static func wrongMethod(allowed: String) -> Reply {
        var reply = Reply(405, .badInput, "That method is not allowed here.", "Use \(allowed).")
        reply.headers.append(("Allow", allowed))
        return reply
    }
}

extension Reply {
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

    private init(_ status: UInt32, _ error: MortiseError) {
        self.init(status: status, body: Array((JSON(["error": error.json]).text + "\n").utf8))
    }

    private init(_ status: UInt32, _ code: MortiseError.Code, _ message: String, _ advice: String) {
        self.init(status, MortiseError(code, message, advice: advice))
    }
}
