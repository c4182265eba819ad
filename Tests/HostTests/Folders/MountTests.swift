import MortiseFolders
import Testing

@Suite struct MountTests {
    private func mount(_ line: String) throws -> Mount { try #require(Mount(line: Array(line.utf8))) }

    @Test func aLineIsReadWithItsEscapesAndOptionalFields() throws {
        let stick = try mount(#"61 29 8:17 /a\134b /media/my\040stick rw shared:1 master:2 - ext4 /dev/sdb1 rw"#)
        #expect((stick.deviceNumber, stick.root, stick.point) == ("8:17", #"/a\b"#, "/media/my stick"))
        #expect((stick.type, stick.source) == ("ext4", "/dev/sdb1"))
        #expect(Mount(line: Array("61 29 8:17 / /media".utf8)) == nil)
    }

    @Test func aPathIsTheSameInItsFileSystemThroughEveryMount() throws {
        let whole = try mount("1 0 8:1 / / rw - ext4 /dev/sda1 rw")
        let bound = try mount("2 1 8:1 /srv/homes /home rw - ext4 /dev/sda1 rw")
        #expect(bound.pathInFileSystem(of: "/home/alice") == "/srv/homes/alice")
        #expect(whole.path(ofPathInFileSystem: "/srv/homes/alice") == "/srv/homes/alice")
        #expect(bound.path(ofPathInFileSystem: "/srv/homes/alice") == "/home/alice")
        #expect(bound.path(ofPathInFileSystem: "/srv/homes2/alice") == nil)
    }

    @Test func theDeepestAndThenTheLatestMountHoldsAPath() throws {
        let mounts = try ["1 0 8:1 / /", "2 1 8:2 / /home", "3 2 8:3 / /home"].map {
            try mount("\($0) rw - ext4 disk rw")
        }
        #expect(Mount.holding("/home/alice", among: mounts)?.deviceNumber == "8:3")
        #expect(Mount.holding("/homework", among: mounts)?.deviceNumber == "8:1")
    }
}
