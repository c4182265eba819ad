@_exported import MortisePolicy
