/// One thread's access to the authority's data. The caller starts and ends transactions.
struct Store {
    let keys: Keys
    let sql: any SQL
    var quota = Quota()
}
