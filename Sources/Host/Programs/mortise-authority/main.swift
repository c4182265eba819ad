import MortiseAuthority

runAuthority()
