import CMortiseCrypto
import MortiseBus
import MortiseSystem

/// How one session's secrets cross the bus: as they are, or encrypted as the specification prescribes.
struct TransferCipher {
    static let algorithm = "dh-ietf1024-sha256-aes128-cbc-pkcs7"
    static let plain = TransferCipher(key: nil)

    fileprivate static let blockBytes = 16

    fileprivate let key: Secret?

    /// The specification's `Secret` structure.
    func encode(_ item: AppItem, for session: String) throws -> BusValue {
        let vector = key == nil ? Secret(copying: []) : try randomSecret(count: Self.blockBytes)
        let value = try crypt(item.secret, vector: vector, encrypting: true)
        return .structure([.path(session), .bytes(vector), .bytes(value), .text(item.contentType)])
    }

    /// Gives `item` the secret and the content type in such a structure.
    func decode(_ structure: BusValue, into item: inout AppItem) throws {
        guard let vector = structure[1].asBytes, let value = structure[2].asBytes else { throw Self.undecryptable }
        item.secret = try crypt(value, vector: vector, encrypting: false)
        item.contentType = structure[3].asText ?? ""
    }

    private func crypt(_ input: Secret, vector: Secret, encrypting: Bool) throws -> Secret {
        guard let key else { return input }
        guard vector.count == Self.blockBytes, let context = EVP_CIPHER_CTX_new() else { throw Self.undecryptable }
        defer { EVP_CIPHER_CTX_free(context) }
        let status = key.withExposedBytes { key in
            vector.withExposedBytes {
                EVP_CipherInit_ex(context, EVP_aes_128_cbc(), nil, key.start, $0.start, encrypting ? 1 : 0)
            }
        }
        return try Secret(capacity: input.count + Self.blockBytes) { output in
            var first: Int32 = 0
            var last: Int32 = 0
            guard status == 1,
                input.withExposedBytes({ EVP_CipherUpdate(context, output.start, &first, $0.start, Int32($0.count)) })
                    == 1,
                EVP_CipherFinal_ex(context, output.start + Int(first), &last) == 1
            else {
                ERR_clear_error()
                throw Self.undecryptable
            }
            return Int(first + last)
        }
    }

    private static let undecryptable = BusError.standard("InvalidArgs", "The secret is not encrypted for that session.")
}

/// One side of a Diffie-Hellman exchange in Oakley group 2.
final class KeyExchange {
    private static let groupBytes: Int32 = 128
    /// A short exponent is several times faster, and this one is far stronger than the group.
    private static let exponentBits: Int32 = 256

    private let prime = BN_get_rfc2409_prime_1024(nil)
    private let exponent = BN_new()

    init() throws {
        guard BN_priv_rand(exponent, Self.exponentBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 else {
            throw cryptoFailure
        }
    }

    deinit {
        BN_free(prime)
        BN_clear_free(exponent)
    }

    func publicKey() throws -> Secret { try power(of: Secret(copying: [2])) }

    func cipher(with other: Secret) throws -> TransferCipher {
        // The shared secret keeps its leading zeros. Without them one session in 256 would fail.
        let shared = try power(of: other)
        let context = EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nil)
        defer { EVP_PKEY_CTX_free(context) }
        let key = try Secret(capacity: TransferCipher.blockBytes) { key in
            var count = key.count
            guard EVP_PKEY_derive_init(context) == 1, EVP_PKEY_CTX_set_hkdf_md(context, EVP_sha256()) == 1,
                shared.withExposedBytes({ EVP_PKEY_CTX_set1_hkdf_key(context, $0.start, Int32($0.count)) }) == 1,
                EVP_PKEY_derive(context, key.start, &count) == 1
            else { throw cryptoFailure }
            return count
        }
        return TransferCipher(key: key)
    }

    private func power(of base: Secret) throws -> Secret {
        let number = base.withExposedBytes { BN_bin2bn($0.start, Int32($0.count), nil) }
        let result = BN_dup(prime)
        let context = BN_CTX_new()
        defer {
            BN_free(number)
            BN_clear_free(result)
            BN_CTX_free(context)
        }
        guard number != nil, result != nil, BN_sub_word(result, 1) == 1 else { throw cryptoFailure }
        guard BN_num_bits(number) > 1, BN_cmp(number, result) < 0 else {
            throw BusError.standard("InvalidArgs", "That is no public key of the group.")
        }
        guard BN_mod_exp_mont_consttime(result, number, exponent, prime, context, nil) == 1 else { throw cryptoFailure }
        return Secret(capacity: Int(Self.groupBytes)) { Int(BN_bn2binpad(result, $0.start, Self.groupBytes)) }
    }
}

private let cryptoFailure = MortiseError(.failed, "libcrypto has failed.")

func randomSecret(count: Int) throws -> Secret {
    try Secret(capacity: count) { bytes in
        guard RAND_priv_bytes(bytes.start, Int32(count)) == 1 else { throw cryptoFailure }
        return count
    }
}
