import Glibc
import MortiseCore
import MortiseWire
import Testing

@testable import MortiseAgent

@Suite struct PAMStackTests {
    private let common = """
        auth [success=1 default=ignore] pam_unix.so
        auth requisite pam_deny.so
        auth required pam_permit.so
        """

    /// Reads `service` as the file "login", beside Debian's usual common-auth.
    private func read(_ service: String) throws -> (chain: PAMChain, faults: [String]) {
        let folder = "/tmp/mortise-pam-\([UInt8].random(count: 8).hex)"
        try Files.makeFolder(folder)
        defer { try? Files.removeFolder(folder) }
        try Descriptor(creating: "\(folder)/login").write(service + "\n")
        try Descriptor(creating: "\(folder)/common-auth").write(common + "\n")
        let chain = PAMChain(.auth, at: "\(folder)/login", in: PAMFiles(folders: [folder]))
        return (chain, chain.orderFaults().map(\.message))
    }

    @Test func aLoginLineAboveThePasswordAndAFollowLineBelowItAreRight() throws {
        let service = "auth sufficient pam_mortise.so login\n@include common-auth\nauth optional pam_mortise.so"
        let (chain, faults) = try read(service)
        #expect(chain.lines.map(\.role) == [.login, nil, nil, nil, .follow] && faults.isEmpty)
    }

    @Test(arguments: [
        ("@include common-auth\nauth sufficient pam_mortise.so login", "never reached until the password"),
        ("auth optional pam_mortise.so\n@include common-auth", "so it never sees one"),
        ("auth sufficient pam_unix.so\nauth required pam_mortise.so login", "without the second factor"),
        ("auth sufficient pam_mortise.so login\nauth requisite pam_nologin.so", "a tap gets past that check"),
        ("auth [success=9 default=ignore] pam_mortise.so login\n@include common-auth", "past the end of the stack"),
        ("auth sufficient pam_mortise.so login\n@include login", "leads back to it"),
    ])
    func aLineInTheWrongPlaceIsNamed(service: String, fault: String) throws {
        let faults = try read(service).faults
        #expect(faults.count == 1 && faults.allSatisfy { $0.contains(fault) }, "\(faults)")
    }

    @Test func aJumpCountsASubstackAsOneLine() throws {
        let chain = try read("auth optional pam_env.so\nauth substack common-auth\nauth optional pam_cap.so").chain
        #expect(chain.landing(from: 0, over: 1) == 5 && chain.landing(from: 0, over: 3) == nil)
    }

    @Test func commentsAndContinuedLinesAreReadAsLibpamReadsThem() throws {
        let lines = try read("# note\nauth sufficient \\\n pam_mortise.so login # why\nauth required x.so\r").chain
            .lines
        #expect(lines.map(\.number) == [2, 4] && lines.map(\.options) == [["login"], []])
        #expect(lines.map(\.flaw) == [nil, .carriageReturn])
    }

    @Test func aControlIsAKeywordOrPairs() {
        #expect(PAMControl("Sufficient")?[.success] == .done && PAMControl("requisite")?[.failure] == .die)
        #expect(PAMControl("success = 2")?[.success] == .jump(2) && PAMControl("success=2")?[.ignore] == .bad)
        #expect(PAMControl("needed") == nil && PAMControl("success=0") == nil)
    }

    @Test(arguments: [
        ("auth sufficient pam_mortice.so login", "There is no module"), ("auth pam_mortise.so", "has no control"),
        ("auth optional pam_mortise.so login", "a tap logs nobody in"),
        ("auth required pam_mortise.so", "would keep people out"),
        ("auth optional pam_mortise.so keyring", "is the session line's"),
        ("session optional pam_mortise.so timeout=0", "is out of range"),
    ])
    func aLineThatIsWrongAnywhereIsNamed(text: String, fault: String) {
        let line = PAMLine(text.split(separator: " ").map(String.init), file: "login", number: 1, flaw: nil)
        #expect(line.concernsMortise && line.faults().contains { $0.message.contains(fault) })
    }
}
