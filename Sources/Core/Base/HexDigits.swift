// The PAM module compiles this file too, so it must stay valid as Embedded Swift and use nothing else of this module.
extension UInt8 {
    /// The byte's two lower-case hexadecimal digits, as ASCII.
    @_spi(System) public var hexDigits: (high: UInt8, low: UInt8) {
        func digit(_ value: UInt8) -> UInt8 { value < 10 ? UInt8(ascii: "0") + value : UInt8(ascii: "a") + value - 10 }
        return (digit(self >> 4), digit(self & 0x0f))
    }
}
