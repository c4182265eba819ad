@_exported import MortiseMembership
