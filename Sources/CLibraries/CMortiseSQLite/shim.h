#include <sqlite3.h>

// Swift does not import a macro that is an expression.
static const int mortise_short_read = SQLITE_IOERR_SHORT_READ;

// Swift cannot call a variadic function.
static inline int mortise_keep_log_on_close(sqlite3 *connection) {
    return sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, (int *)0);
}

static inline void mortise_stop_counting_memory(void) { sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); }
