import Glibc

/// A failed system call.
package struct SystemError: DiskError, Equatable, CustomStringConvertible {
    package let code: Int32
    /// What was being done: "read /etc/mortise/agent.json".
    package let action: String

    package init(code: Int32, action: String) {
        self.code = code
        self.action = action
    }

    package var cause: String { String(cString: strerror(code)) }

    package var description: String { "Could not \(action): \(cause)." }

    package var isMissing: Bool { code == ENOENT || code == ENOTDIR }

    package var isReadOnly: Bool { code == EROFS || code == EACCES || code == EPERM }

    package var isDiskFull: Bool { code == ENOSPC || code == EDQUOT || code == EFBIG }
}

/// Makes a call that returns -1 and sets `errno` on failure, and repeats it when a signal interrupts it.
@discardableResult
package func systemCall<Result: BinaryInteger & SignedInteger>(
    _ action: @autoclosure () -> String, _ call: () -> Result
) throws(SystemError) -> Result {
    while true {
        let result = call()
        if result != -1 { return result }
        let code = errno
        if code != EINTR { throw SystemError(code: code, action: action()) }
    }
}

/// Like `systemCall`, but returns false instead of throwing if the call fails with one of the `expected` codes.
func systemCallSucceeds(_ action: @autoclosure () -> String, tolerating expected: Int32..., call: () -> Int32)
    throws(SystemError) -> Bool
{
    do { try systemCall(action(), call) } catch {
        guard expected.contains(error.code) else { throw error }
        return false
    }
    return true
}
