/// One thread's hold on the authority's data. Its methods leave transactions to the caller.
struct Store {
    let keys: Keys
    let sql: any SQL
}
