extension UInt8 {
    /// A space in place of a control character, since a factor chooses the text and the host may print it.
    func blankedIfControl(keepingLines: Bool) -> UInt8 {
        (self < 0x20 || self == 0x7f) && !(keepingLines && self == UInt8(ascii: "\n")) ? UInt8(ascii: " ") : self
    }
}
