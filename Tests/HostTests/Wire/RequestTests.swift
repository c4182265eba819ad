import MortiseCore
import Testing

@testable import MortiseWire

@Suite struct RequestTests {
    private func version(of request: Request) throws -> Int {
        var reader = ByteReader(ByteWriter.secret(request.write))
        return try reader.u32()
    }

    private func decode(version: Int, _ operation: String, _ arguments: [String] = []) throws -> Request {
        let bytes = ByteWriter.secret { writer in
            writer.u32(version)
            writer.text(operation)
            writer.list(arguments) { writer, name in
                writer.text(name)
                writer.text("")
            }
        }
        return try ByteReader.decode(bytes, Request.init(from:))
    }

    @Test func aRequestHasTheDocumentedBytes() {
        let expected = "\0\0\0\u{1}" + "\0\0\0\u{3}get" + "\0\0\0\u{1}" + "\0\0\0\u{4}name" + "\0\0\0\u{2}ab"
        #expect(ByteWriter.secret(Request(.get, [.name: "ab", .field: nil]).write).text == expected)
    }

    @Test func everyOperationReadsBackWithItsArguments() throws {
        for operation in Request.Operation.allCases {
            var sent = Request(operation, [.name: "m\u{e9}l", .force: ""])
            for way in ["pin", "fido2"] { sent.add(.way, way) }
            let read = try ByteReader.decode(ByteWriter.secret(sent.write), Request.init(from:))
            #expect(read.operation == operation && read.has(.force) && !read.has(.all))
            #expect(try read.required(.name) == "m\u{e9}l" && read.texts(.way) == ["pin", "fido2"])
        }
    }

    @Test func onlyWhatCannotLoseHistoryIsSentAsVersion1() throws {
        let sentAsFirst = try Request.Operation.allCases.filter { try version(of: Request($0)) == 1 }
        #expect(
            Set(sentAsFirst) == [
                .status, .stop, .lock, .unlock, .get, .list, .getDocument, .listDocuments, .viewDocument, .fill, .code,
                .gitGet,
            ])
        #expect(try version(of: Request(.get, [.previous: "1"])) == 2)
        #expect(try version(of: Request(.list, [.deleted: ""])) == 2)
    }

    @Test func anUnknownVersionOperationOrArgumentIsRefused() {
        #expect(failureCode { try decode(version: 1, "put", ["name"]) } == nil)
        #expect(failureCode { try decode(version: 3, "put") } == .unavailable)
        #expect(failureCode { try decode(version: 2, "get") } == .unavailable)
        #expect(failureCode { try decode(version: 1, "steal") } == .damaged)
        #expect(failureCode { try decode(version: 1, "get", ["colour"]) } == .damaged)
        let many = Array(repeating: "way", count: Limits.requestArguments + 1)
        #expect(failureCode { try decode(version: 1, "get", many) } == .damaged)
    }

    @Test func anArgumentOfTheWrongFormIsBadInput() {
        var request = Request(.get, [.offset: "-1", .length: "12"])
        request.add(.name, Secret(copying: [0xff]))
        #expect(failureCode { try request.text(.name) } == .badInput)
        #expect(failureCode { try request.number(.offset) } == .badInput)
        #expect(failureCode { try request.required(.field) } == .badInput)
        #expect((try? request.number(.length)) == 12)
    }

    @Test func mortisesOwnRecordsChangeOnlyWithForce() {
        #expect(failureCode { try Request(.put).checkMayChange(KeyringRecord.name) } == .refused)
        #expect(Request(.put, [.force: ""]).mayChange(KeyringRecord.name) && Request(.put).mayChange("mortise"))
    }
}
