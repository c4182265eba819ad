import CMortiseCurl
import Glibc
import MortiseBase

/// Makes HTTP requests, one at a time, over a connection that it keeps open between them.
///
/// Certificates are checked against the system's store, and `SSL_CERT_FILE` or `CURL_CA_BUNDLE` if either is set.
/// Proxies are those of `https_proxy`, `all_proxy` and `no_proxy`. No redirect is followed.
package final class WebClient {
    package struct Response {
        package let status: Int
        package let body: Secret
    }

    /// Why there is no response, usually as libcurl's error message.
    package struct Failure: Error {
        package let cause: String
    }

    private struct Transfer: ~Copyable {
        var body = ByteWriter()
        var isTooLarge = false
        let limit: Int
        let isCancelled: () -> Bool
    }

    private let handle: UnsafeMutableRawPointer

    package init() throws {
        guard let handle = mortise_http_open() else {
            throw MortiseError(.unavailable, "libcurl is not installed.", remedy: .advice("Install libcurl4."))
        }
        self.handle = handle
    }

    deinit { mortise_http_close(handle) }

    /// A POST of `body`, or without one a GET. The response may have any status, and up to `limit` bytes.
    ///
    /// It gives up once nothing has moved for `timeout`, and in any case at `deadline`. A GET carries `bearer` as its token.
    package func send(
        _ body: (type: String, bytes: Secret)?, to address: WebAddress, bearer: Secret? = nil, limit: Int,
        timeout: Duration,
        deadline: Duration, isCancelled: @escaping () -> Bool = { false }
    ) throws(Failure) -> Response {
        let url = strdup(address.text)
        let type = body.flatMap { strdup("Content-Type: \($0.type)") }
        defer { for text in [url, type] { free(text) } }
        // A line ending in the token would start another header.
        guard bearer?.withExposedBytes({ $0.allSatisfy { 0x21..<0x7f ~= $0 } }) != false else {
            throw Failure(cause: "the access token is not printable")
        }
        let authorization = ByteWriter.secret { writer in
            writer.append("Authorization: Bearer ")
            if let bearer { writer.append(bearer) }
            writer.u8(0)
        }
        var request = mortise_http()
        request.url = .init(url)
        request.content_type = .init(type)
        request.is_plain = address.isPlain
        request.trusted_file = UnsafePointer(getenv("CURL_CA_BUNDLE") ?? getenv("SSL_CERT_FILE"))
        request.connect_ms = Int(timeout.milliseconds)
        request.stall_seconds = timeout.secondsRoundedUp
        request.total_ms = max(1, Int(deadline.milliseconds))
        request.proceed = { $0?.assumingMemoryBound(to: Transfer.self).pointee.isCancelled() == false }
        request.receive = { context, bytes, count in
            guard let transfer = context?.assumingMemoryBound(to: Transfer.self) else { return false }
            transfer.pointee.isTooLarge = transfer.pointee.body.count + count > transfer.pointee.limit
            if transfer.pointee.isTooLarge { return false }
            transfer.pointee.body.append(UnsafeRawBufferPointer(start: bytes, count: count))
            return true
        }
        var transfer = Transfer(limit: limit, isCancelled: isCancelled)
        let status = withUnsafeMutablePointer(to: &transfer) { transfer in
            (body?.bytes ?? Secret(copying: [])).withExposedBytes { bytes in
                request.body = UnsafeRawPointer(bytes.start)
                request.body_size = bytes.count
                request.context = UnsafeMutableRawPointer(transfer)
                return authorization.withExposedBytes { line in
                    if bearer != nil {
                        request.authorization = UnsafeRawPointer(line.start).assumingMemoryBound(to: CChar.self)
                    }
                    return mortise_http_perform(handle, &request)
                }
            }
        }
        guard !transfer.isTooLarge else { throw Failure(cause: "the answer is larger than \(limit >> 10) KiB") }
        guard status != 0 else {
            let cause = withUnsafeBytes(of: request.error) { String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self) }
            throw Failure(cause: cause.inert)
        }
        return Response(status: status, body: transfer.body.written)
    }
}
