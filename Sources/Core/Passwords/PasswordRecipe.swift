import CMortiseSodium

/// How to make a random password.
package struct PasswordRecipe {
    /// Punctuation that sites take, and that needs no escaping within quotes.
    static let usualAlphabet = "A-Za-z0-9_.@#%+=-"
    private static let namedAlphabets: KeyValuePairs = [
        "digits": "0-9", "letters": "A-Za-z", "lowercase": "a-z", "uppercase": "A-Z", "alphanumeric": "A-Za-z0-9",
        "hex": "0-9a-f",
    ]
    /// In a shorter password, requiring every character class would cost too much entropy.
    private static let shortestWithEveryClass = 8
    /// A longer run of letters is taken as a list of characters, not as a misspelt alphabet name.
    private static let longestWord = 16

    package let length: Int
    /// Each character once, so that listing one twice does not make it more likely.
    let alphabet: [UInt8]

    /// `alphabet` lists printable ASCII characters and ranges such as `a-z`, or is a name such as `digits`.
    package init(length: String?, alphabet: String?) throws {
        let lengths = Limits.generatedCharacters
        guard let length = Int(length ?? "24"), lengths ~= length else {
            throw MortiseError(
                .badInput,
                "A password's length is a number from \(lengths.lowerBound) to \(lengths.upperBound).",
                remedy: .useDefaultLength)
        }
        guard let characters = Self.characters(in: try Self.spelledOut(alphabet ?? Self.usualAlphabet)),
            characters.count >= 2
        else {
            throw MortiseError(
                .badInput, "An alphabet is two or more printable ASCII characters, or ranges of them.",
                remedy: .mendAlphabet)
        }
        self.length = length
        self.alphabet = characters.sorted()
    }

    /// A password with each of the alphabet's character classes, as sites demand. All such passwords are equally likely.
    package func generate() -> Secret {
        startSodium()
        let wanted = length < Self.shortestWithEveryClass ? 0 : Self.classes(in: alphabet)
        return Secret(capacity: length) { password in
            // Redrawing the whole password keeps it uniform. Inserting a missing class would not.
            repeat {
                for index in password.indices {
                    password[index] = alphabet[Int(randombytes_uniform(UInt32(alphabet.count)))]
                }
            } while Self.classes(in: password) & wanted != wanted
            return length
        }
    }

    /// A bit each for lower case, upper case, digits and the rest.
    private static func classes(in characters: some Sequence<UInt8>) -> Int {
        characters.reduce(0) { found, character in
            switch Unicode.Scalar(character) {
            case "a"..."z": found | 1
            case "A"..."Z": found | 2
            case "0"..."9": found | 4
            default: found | 8
            }
        }
    }

    /// Expands a named alphabet. An unknown word is refused, since its few letters would silently make a weak password.
    private static func spelledOut(_ alphabet: String) throws -> String {
        if let named = namedAlphabets.first(where: { $0.key == alphabet.lowercased() }) { return named.value }
        let letters = Array(alphabet.utf8)
        guard classes(in: letters) & ~3 == 0, !letters.elementsEqual(letters.sorted()),
            letters.count <= longestWord
        else { return alphabet }
        throw MortiseError(
            .badInput, "No alphabet is called \(alphabet.quoted).",
            remedy: .advice(
                "Use \(namedAlphabets.map(\.key).joined(separator: ", ")), or ranges like `a-z0-9`. "
                    + "To draw from just those letters, put them in order, capitals first."))
    }

    private static func characters(in alphabet: String) -> Set<UInt8>? {
        var rest = Array(alphabet.utf8)[...]
        var characters = Set<UInt8>()
        while let first = rest.popFirst() {
            var last = first
            if rest.first == UInt8(ascii: "-"), let end = rest.dropFirst().first {
                last = end
                rest = rest.dropFirst(2)
            }
            guard 0x20 <= first, first <= last, last < 0x7f else { return nil }
            characters.formUnion(first...last)
        }
        return characters
    }
}
