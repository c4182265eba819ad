@_exported import MortiseBase
