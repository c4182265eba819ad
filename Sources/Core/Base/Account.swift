/// A login account. Name and number must both match, since either may be given to someone else later.
package struct Account: Hashable, Sendable {
    package let name: String
    package let uid: UInt32

    package init(name: String, uid: UInt32) {
        self.name = name
        self.uid = uid
    }

    package init(from reader: inout ByteReader) throws {
        self.init(name: try reader.text(), uid: UInt32(try reader.u32()))
    }

    package func write(to writer: inout ByteWriter) {
        writer.text(name)
        writer.u32(Int(uid))
    }
}
