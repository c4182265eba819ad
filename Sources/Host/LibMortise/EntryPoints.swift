// What include/mortise.h declares. This code runs inside other people's programs, where a trap would end the host. So it
// uses no String, Array or class, whose allocations trap when memory is short.
// swift-format-ignore-file: AlwaysUseLowerCamelCase

import CLibMortise
import CLibc

private let keyBytes = 32

/// Gets a named key.
@c @implementation
public func mortise_key(
    _ name: UnsafePointer<CChar>?, _ flags: UInt32, _ conversation: UnsafePointer<mortise_conversation>?,
    _ key: UnsafeMutablePointer<UInt8>?
) -> Int32 {
    key?.update(repeating: 0, count: keyBytes)
    guard let name, let key else { return LastError.refuse("The name and the room for the key must not be null.") }
    guard let flags = Flags(flags), !(flags.creates && flags.isFresh && flags.isSession) else {
        return LastError.refuse("Those flags are unknown, or name two lifetimes for a new key.")
    }
    return Call(conversation).run { call throws(ClientError) in
        var request = try OutgoingFrame.request("get-key")
        try request.add("name", CText(name).bytes)
        if flags.creates { try request.add("lifetime", flags.lifetime.bytes) }
        if flags.isFresh { try request.add(flag: "fresh") }
        try request.add(flag: flags.mayPrompt ? "unlock" : "no-prompt")
        try request.add(flag: "interactive")
        if flags.mayPrompt, call.promptsOnScreen { try request.add(flag: "on-screen") }
        return try call.send(request) { result throws(ClientError) in
            guard result.count == keyBytes else { throw .malformed }
            UnsafeMutableRawBufferPointer(start: key, count: keyBytes).copyMemory(from: result)
        }
    }
}

/// Reads a field of a record.
@c @implementation
public func mortise_field(
    _ record: UnsafePointer<CChar>?, _ field: UnsafePointer<CChar>?, _ flags: UInt32,
    _ conversation: UnsafePointer<mortise_conversation>?, _ value: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>?,
    _ size: UnsafeMutablePointer<Int>?
) -> Int32 {
    value?.pointee = nil
    size?.pointee = 0
    guard let record, let field, let value, let size else {
        return LastError.refuse("Only the conversation may be null.")
    }
    guard flags & ~UInt32(MORTISE_NO_PROMPT) == 0 else {
        return LastError.refuse("A field takes no flag but MORTISE_NO_PROMPT.")
    }
    return Call(conversation).run { call throws(ClientError) in
        var request = try OutgoingFrame.request("get")
        try request.add("name", CText(record).bytes)
        try request.add("field", CText(field).bytes)
        var output = GrowingValue()
        var refusal = try call.send(request) { part throws(ClientError) in try output.append(part) }
        if refusal == .inputNeeded, flags == 0, output.count == 0 {
            var unlock = try OutgoingFrame.request("unlock")
            try unlock.add(flag: "interactive")
            if call.promptsOnScreen { try unlock.add(flag: "on-screen") }
            refusal = try call.send(unlock) { _ in }
            if refusal == nil {
                refusal = try call.send(request) { part throws(ClientError) in try output.append(part) }
            }
        }
        guard refusal == nil else { return refusal }
        size.pointee = output.count
        value.pointee = output.release()
        return nil
    }
}

/// Wipes and frees a field's value.
@c @implementation
public func mortise_free(_ value: UnsafeMutablePointer<CChar>?, _ size: Int) { wipeAndFree(value, count: size) }

/// Gives the vault's state.
@c @implementation
public func mortise_state(_ state: UnsafeMutablePointer<Int32>?) -> Int32 {
    guard let state else { return LastError.refuse("The room for the state must not be null.") }
    state.pointee = Int32(MORTISE_STATE_UNAVAILABLE)
    return Call(nil).run { call throws(ClientError) in
        try call.send(OutgoingFrame.request("state")) { word throws(ClientError) in
            try withCText(word) { word in
                switch word {
                case "unenrolled": state.pointee = Int32(MORTISE_STATE_UNENROLLED)
                case "locked": state.pointee = Int32(MORTISE_STATE_LOCKED)
                case "unlocked": state.pointee = Int32(MORTISE_STATE_UNLOCKED)
                case "stale": state.pointee = Int32(MORTISE_STATE_STALE)
                default: break
                }
            }
        }
    }
}

/// Gives a descriptor that is readable once the vault has locked.
@c @implementation
public func mortise_watch(_ descriptor: UnsafeMutablePointer<Int32>?) -> Int32 {
    guard let descriptor else { return LastError.refuse("The room for the descriptor must not be null.") }
    descriptor.pointee = -1
    return Call(nil).run { call throws(ClientError) in
        // The agent keeps the connection open after its answer, and closes it when the vault locks.
        var exchange = try call.open(OutgoingFrame.request("watch"))
        if let refusal = try exchange.finish(answeredBy: &call, take: { _ in }) { return refusal }
        descriptor.pointee = mortise_duplicate(exchange.link.socket.number)
        guard descriptor.pointee >= 0 else { throw .outOfMemory }
        return nil
    }
}

/// This thread's last message.
@c @implementation
public func mortise_error() -> UnsafePointer<CChar>? { LastError.text.start }

private struct Flags {
    let creates: Bool
    let isFresh: Bool
    let isSession: Bool
    let mayPrompt: Bool

    /// Nil if any is unknown.
    init?(_ flags: UInt32) {
        guard flags < 2 * MORTISE_NO_PROMPT else { return nil }
        creates = flags & UInt32(MORTISE_CREATE) != 0
        isFresh = flags & UInt32(MORTISE_FRESH) != 0
        isSession = flags & UInt32(MORTISE_SESSION) != 0
        mayPrompt = flags & UInt32(MORTISE_NO_PROMPT) == 0
    }

    var lifetime: CText { isFresh ? "fresh" : isSession ? "session" : "unlocked" }
}
