@_exported import MortiseCrypto
