import Testing

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore

@Suite struct EncodingTests {
    private let sample = ByteWriter.bytes { writer in
        writer.flag(true)
        writer.u32(0x0102_0304)
        writer.i64(-2)
        writer.text("\u{e9}")
        writer.list([[7], []]) { $0.bytes($1) }
        writer.optional(UInt8?.none) { $0.u8($1) }
    }

    private func decode<Value>(_ bytes: [UInt8], _ read: (inout ByteReader) throws -> Value) throws -> Value {
        try ByteReader.decode(Secret(copying: bytes), read)
    }

    private func readSample(_ reader: inout ByteReader) throws -> String {
        let parts: [Any] = [
            try reader.flag(), try reader.u32(), try reader.i64(), try reader.text(),
            try reader.list { try $0.bytes() }, try reader.optional { try $0.u8() } ?? 9,
        ]
        return "\(parts)"
    }

    @Test func theEncodingIsBigEndianAndLengthPrefixed() throws {
        #expect(sample.hex == "01" + "01020304fffffffffffffffe00000002c3a9" + "00000002000000010700000000" + "00")
        #expect(try decode(sample, readSample) == "[true, 16909060, -2, \"\u{e9}\", [[7], []], 9]")
    }

    @Test func bytesThatAreMissingOrLeftOverAreMalformed() {
        for bytes in sample.indices.map({ Array(sample[..<$0]) }) + [sample + [0]] {
            expectFailure(.damaged) { try decode(bytes, readSample) }
        }
    }

    @Test func aBadFlagTextChoiceOrLengthIsMalformed() {
        expectFailure(.damaged) { try decode([2]) { try $0.flag() } }
        expectFailure(.damaged) { try decode([0, 0, 0, 1, 0xff]) { try $0.text() } }
        expectFailure(.damaged) { try decode([0, 0, 0, 1, 0x61]) { try $0.choice() as Strength } }
        expectFailure(.damaged) { try decode([0xff, 0xff, 0xff, 0xff, 1]) { try $0.secret() } }
        expectFailure(.damaged) { try decode([0xff, 0xff, 0xff, 0xff, 1]) { try $0.list { try $0.u8() } } }
    }

    @Test func whatIsWrittenIsReadBack() throws {
        var random = SeededRandom(seed: 4)
        for _ in 1...100 {
            let items = (0..<random.number(below: 8)).map { _ in random.bytes(random.number(below: 600)) }
            let encoded = ByteWriter.bytes { $0.list(items) { $0.bytes($1) } }
            #expect(try decode(encoded) { try $0.list { try $0.bytes() } } == items)
        }
    }

    @Test func randomBytesAreMalformedOrHaveJustThatEncoding() {
        var random = SeededRandom(seed: 5)
        var accepted = 0
        for _ in 1...5000 {
            // Mostly zeros, so that lengths are often small enough to be followed.
            let bytes = random.bytes(random.number(below: 14)).map { $0 < 200 ? 0 : $0 < 250 ? $0 % 3 : $0 }
            do {
                let items = try decode(bytes) { try $0.list { try $0.optional { try $0.text() } } }
                #expect(ByteWriter.bytes { $0.list(items) { $0.optional($1) { $0.text($1) } } } == bytes)
                accepted += 1
            } catch { #expect(error as? MortiseError == ByteReader.malformed) }
        }
        #expect(accepted > 50)
    }

    @Test func aMutatedEnrolmentIsMalformedOrWithinBounds() throws {
        var enrollment = Enrollment(id: "aaaaaa", kind: "pin", options: ["a": "b"], kdfParameters: .floor, label: "PIN")
        enrollment.tie = Account(name: "alice", uid: .max)
        enrollment.invalidationReason = "gone"
        enrollment.attempts.charge(at: FakeClock().now())
        let encoded = ByteWriter.bytes(enrollment.write)
        #expect(try decode(encoded, Enrollment.init(from:)) == enrollment)

        var random = SeededRandom(seed: 6)
        for _ in 1...3000 {
            var bytes = encoded
            for _ in 0...random.number(below: 3) { bytes[random.number(below: bytes.count)] = random.bytes(1)[0] }
            do {
                let read = try decode(bytes, Enrollment.init(from:))
                #expect(read.kdfParameters?.isWithinBounds != false)
            } catch { #expect(error as? MortiseError == ByteReader.malformed) }
        }
    }
}
