// What libcryptsetup calls for a LUKS2 token of the type "mortise". Like the PAM module, it must never trap.
import CCryptsetup
import CLibc

/// Where the key goes. libcryptsetup gives it back to `cryptsetup_token_buffer_free`.
public typealias KeyBuffer = UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>?

/// The version of this plugin's interface.
@c(cryptsetup_token_version)
public func version() -> UnsafePointer<CChar> { ("1.0" as CText).start }

/// Gets the key without a PIN. That serves if the vault is unlocked, or a tap is enough.
@c(cryptsetup_token_open)
public func open(
    _ device: OpaquePointer?, _ token: Int32, _ key: KeyBuffer, _ size: UnsafeMutablePointer<Int>?,
    _ context: UnsafeMutableRawPointer?
) -> Int32 {
    openWithPIN(device, token, nil, 0, key, size, context)
}

/// Gets the key with the one answer that cryptsetup can ask for, which it calls the token's PIN.
@c(cryptsetup_token_open_pin)
public func openWithPIN(
    _ device: OpaquePointer?, _ token: Int32, _ pin: UnsafePointer<CChar>?, _ pinSize: Int, _ key: KeyBuffer,
    _ size: UnsafeMutablePointer<Int>?, _ context: UnsafeMutableRawPointer?
) -> Int32 {
    var json: UnsafePointer<CChar>?
    guard crypt_token_json_get(device, token, &json) >= 0, let token = Token(json), let key, let size else {
        return -EINVAL
    }
    key.pointee = nil
    var request = DiskRequest(device: device, pin: pin.map { UnsafeRawBufferPointer(start: $0, count: pinSize) })
    return request.fetchKey(for: token, into: key, size: size)
}

/// Wipes and frees a key.
@c(cryptsetup_token_buffer_free)
public func freeKey(_ key: UnsafeMutableRawPointer?, _ size: Int) { wipeAndFree(key, count: size) }

/// Checks a token before it is stored or used.
@c(cryptsetup_token_validate)
public func validate(_ device: OpaquePointer?, _ json: UnsafePointer<CChar>?) -> Int32 {
    Token(json) == nil ? -EINVAL : 0
}

/// Adds to what `cryptsetup luksDump` shows.
@c(cryptsetup_token_dump)
public func dump(_ device: OpaquePointer?, _ json: UnsafePointer<CChar>?) {
    guard let token = Token(json) else { return }
    mortise_tell(device, CRYPT_LOG_NORMAL, ("\tvault of UID: " as CText).start, token.uidText.start)
}
