import MortiseImport

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseImporting
@testable import MortisePasswords
@testable import MortiseStore

extension Target {
    static let `import` = Target(
        name: "import", parsers: [file, resaved, written, base64, passEntry, address, matchRule, oneTimeCode])
}

private let exports = [
    "name,url,username,password,note\r\nmail,https://a@example.org:1/,alice,\"p\"\"w\",\"two\r\nlines\"\r\n",
    "sep=;\nMy passwords\nSite;Login;Passwort;;Straße\nhttps://example.org;é;x;y;z\n\u{1a}",
    "folder,name,notes,fields,login_uri,login_username,login_password,login_totp\n"
        + "a/,b,,\"k: v\nl: w\",\"example.org,https://example.com/a,b\",alice,x,JBSWY3DP\n",
    "url,username,password,extra,name,grouping\nhttp://sn,,,note,n,a\\b\n",
    "Group\tTitle\tUsername\tPassword\tURL\nRoot/Recycle Bin\t\tu\tp\thttp://[::1]/\n",
    "url|username|password|httpRealm\rexample.org|u|p|\r",
    "Title,Url,Username,Password,OTPAuth,Archived\nt,,u,p,,false\n",
    "Account,Login Name,Password,Web Site,Comments\n" + #""a\"b",c\\d,{REF:P@T:a},"a.example, b.example","#,
    "url,username,password,extra,name,grouping\n,,a&amp;b,,&lt;,\n",
    "Name,Url,Login,Pwd,RfFieldsV2\nn,,'@u,''p,\"TOTP KEY$,,,txt,k\",more\n",
    "Secret Name,Secret URL,SecretData,email\nn,,\"User Name:u\nPassword:p\",e\n",
    "t,Username,u,*Password,p,Website,https://example.org,note\n",
    """
    {"encrypted": false, "folders": [{"id": "f", "name": "F"}], "collections": [{"id": "c", "name": "C"}], "items": [
     {"name": "n", "folderId": "f", "collectionIds": ["c"], "deletedDate": null, "card": {"number": -1.5e3},
      "fields": [{"name": "k", "value": "\\ud83d\\udd11\\n", "type": 0}],
      "login": {"username": "u", "password": "p", "uris": [{"match": 5, "uri": "example.org"}]}}]}
    """,
    #"{"name": "a\u0007", "fields": {"k": {"base64": "/w=="}, "k": "e\u0301"}}"# + "\n[{\"name\":\"\",\"fields\":{}}]",
]

private func read(_ file: [UInt8]) throws -> [Entry] {
    var entries: [Entry] = []
    _ = try ExportFile.read(file.secret) { entries.append($0) }
    return entries
}

extension Entry {
    fileprivate var contents: [[UInt8]] { [name.bytes] + fields.flatMap { [$0.name.bytes, $0.value.exposed] } }
}

private let file = Parser {
    let narrow = "title,password\na,b\n"
    return exports.map(\.bytes) + [
        narrow.wide, [0xfe, 0xff] + narrow.bytes.flatMap { [0, $0] },
        [0xff, 0xfe, 0, 0] + narrow.bytes.flatMap { [$0, 0, 0, 0] }, ("\u{feff}" + narrow).bytes,
    ]
} check: { input in
    let entries = try refusing(with: .badInput) { try read(input) }
    var batch = ImportBatch(limit: Limits.importBytes)
    for entry in entries {
        try refusing(with: .badInput) { try batch.add(entry.name, fields: entry.fields, line: entry.line) }
    }
    var rest = entries[...]
    for page in batch.pages {
        try ImportBatch.forEachItem(in: page) { item in
            let entry = rest.popFirst()
            let fields = item.record.storedFields
            let kept = Set(fields.map(\.value.exposed))
            try require(entry?.fields.allSatisfy { kept.contains($0.value.exposed) } == true, "no value is lost")
            for name in [item.record.storedName] + fields.map(\.name) {
                try require((try? Name(received: name.bytes)) != nil, "every name is one that a vault takes")
            }
        }
    }
    try require(rest.isEmpty, "no entry is lost")
}

private let resaved = Parser {
    exports.map(\.bytes)
} check: { input in
    // A zero after UTF-16's mark would make it UTF-32's.
    let text = try accepted(input.contains(0) ? nil : String(validating: input, as: UTF8.self))
    let narrow = try refusing(with: .badInput) { try read(input) }
    try require(try read(text.wide).map(\.contents) == narrow.map(\.contents), "UTF-16 reads like UTF-8")
}

/// The input is one password, which is written out as CSV and as `mortise export` would.
private let written = Parser(findings: ["x\tUsername\tu\tUsername\tv".bytes]) {
    ["a,\"b\"\r\n\\ é\u{2028}🔑".bytes, [0xff, 0]]
} check: { input in
    func password(in file: [UInt8]) throws -> [[UInt8]] {
        try read(file).flatMap(\.fields).filter { $0.name == "password" }.map(\.value.exposed)
    }
    let value = input.secret.isUTF8 ? JSON.secret(input.secret) : JSON(["base64": .secret(input.secret.base64)])
    let export = JSON(["name": .string("n"), "fields": JSON(["password": value])]).line
    try require(try password(in: export.exposed) == [input], "an export reads back")
    guard input.secret.isUTF8, !input.isEmpty, !input.contains(0) else { return }
    let quoted = input.flatMap { $0 == UInt8(ascii: "\"") ? [$0, $0] : [$0] }
    // Right below the header, a row that reads like a wider header would make a title of the true one.
    let table = "title,password\na,b\nn,\"".bytes + quoted + "\"\n".bytes
    try require(try password(in: table) == ["b".bytes, input], "a quoted cell is read exactly")
}

/// The input is a value as `mortise export` writes one that is not text.
private let base64 = Parser(findings: ["AAé".bytes]) {
    ["/+8=".bytes]
} check: { input in
    guard input.secret.isUTF8 else { throw Refused() }
    let export = JSON(["name": .string("n"), "fields": JSON(["key": JSON(["base64": .secret(input.secret)])])]).line
    let values = try refusing(with: .badInput) { try read(export.exposed) }.flatMap(\.fields).map(\.value)
    try require(values.map(\.base64.exposed) == [input], "a value has one encoding")
}

/// The input is one decrypted entry of a `pass` store.
private let passEntry = Parser {
    [
        "p\r\nlogin:u\nurl: a.example, b.example\notpauth://totp/a\ntext",
        "gopass://a\n---\nemail: 'e'\notpauth: //totp/a",
    ]
    .map(\.bytes)
} check: { input in
    let store = ByteWriter.secret { writer in
        writer.text("n")
        writer.bytes(input)
    }
    var entries: [Entry] = []
    _ = try refusing(with: .badInput) { try PassStore.read(store) { entries.append($0) } }
    try require(entries.count == 1 && !entries[0].fields.isEmpty, "an entry gives one record")
}

/// The input is a saved address, under each rule.
private let matchRule = Parser {
    [#"^https://(\w+\.)?example\.org/"#, "https://www.example.org/a", "*.example.org"].map(\.bytes)
} check: { input in
    let address = "https://www.example.org/a".secret
    let page = try accepted(Origin(page: address))
    for rule in MatchRule.allCases where rule.closeness(of: input.secret, to: page, at: address) != nil {
        let isFound = rule.label(for: input.secret).map(rule.labels(for: page).contains)
        try require(isFound == true, "a login is filed where it is looked for")
    }
}

private let address = Parser {
    ["https://a:b@www.Example.co.uk.:8443/x?y#z", " http://[::ffff:1.2.3.4]:", "//127.0.0.1", "bücher.example"]
        .map(\.bytes)
} check: { input in
    let origin = try accepted(Origin(saved: input.secret))
    let host = String(decoding: origin.host, as: UTF8.self)
    let plain = "\(origin.isSecure ? "https" : "http")://\(origin.isWildcard ? "*." : "")\(host):\(origin.port)"
    try require(Origin(saved: plain.secret) == origin, "an origin has one form")
    try require(origin.possibleSites.contains(origin.site()), "a login is filed where it is looked for")
}

private let oneTimeCode = Parser {
    [
        "jbsw y3dp-ehpk3pxp==",
        "otpauth://totp/a?secret=JBSW%593DPEHPK3PXP&algorithm=SHA-256&digits=8&period=60&encoder=#b",
    ]
    .map(\.bytes)
} check: { input in
    let source = try refusing(with: .badInput) { try OneTimeCode(input.secret) }
    let code = try source.code(at: .seconds(1_800_000_000)).exposed
    try require(6...10 ~= code.count && code.allSatisfy("0123456789".utf8.contains), "a code is six to ten digits")
}
