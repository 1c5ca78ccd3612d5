// GET_ALL_LOCKS(), as a virtual table that needs no CREATE.
#include "functions.hpp"

#include <vector>

namespace caslock::sql {
namespace {

using Share = std::shared_ptr<Connection>;

struct Table : sqlite3_vtab {
    Share connection;
};

struct Cursor : sqlite3_vtab_cursor {
    std::vector<UserLocks::Row> rows;
    std::size_t position{};
};

Cursor& cursor_of(sqlite3_vtab_cursor* cursor) { return *static_cast<Cursor*>(cursor); }

int connect_table(sqlite3* db, void* share, int /*count*/, const char* const* /*arguments*/,
                  sqlite3_vtab** out, char** message) noexcept {
    return guarded(message, [&] {
        check(db, sqlite3_declare_vtab(db, "CREATE TABLE x (lockname TEXT, sessionid INTEGER)"));
        check(db, sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY));
        *out = std::make_unique<Table>(Table{{}, *static_cast<Share*>(share)}).release();
    });
}

int disconnect_table(sqlite3_vtab* table) noexcept {
    destroy<Table>(static_cast<Table*>(table));
    return SQLITE_OK;
}

/// Each scan reads the lock table, so SQLite's default of a very high cost is right.
int best_index(sqlite3_vtab* /*table*/, sqlite3_index_info* /*plan*/) noexcept { return SQLITE_OK; }

int open_cursor(sqlite3_vtab* table, sqlite3_vtab_cursor** out) noexcept {
    return guarded(&table->zErrMsg, [&] { *out = std::make_unique<Cursor>().release(); });
}

int close_cursor(sqlite3_vtab_cursor* cursor) noexcept {
    destroy<Cursor>(&cursor_of(cursor));
    return SQLITE_OK;
}

int filter(sqlite3_vtab_cursor* cursor, int /*plan*/, const char* /*plan_text*/, int /*count*/,
           sqlite3_value** /*values*/) noexcept {
    auto& table = *static_cast<Table*>(cursor->pVtab);
    return guarded(&table.zErrMsg, [&] {
        cursor_of(cursor).rows = table.connection->locks().get_all_locks();
        cursor_of(cursor).position = 0;
    });
}

int next(sqlite3_vtab_cursor* cursor) noexcept {
    ++cursor_of(cursor).position;
    return SQLITE_OK;
}

int eof(sqlite3_vtab_cursor* cursor) noexcept {
    return cursor_of(cursor).position >= cursor_of(cursor).rows.size() ? 1 : 0;
}

int column(sqlite3_vtab_cursor* cursor, sqlite3_context* context, int index) noexcept {
    const auto& row = cursor_of(cursor).rows[cursor_of(cursor).position];
    if (index == 0) {
        set_text(context, row.lockname);
    } else {
        sqlite3_result_int64(context, row.sessionid);
    }
    return SQLITE_OK;
}

int rowid(sqlite3_vtab_cursor* cursor, sqlite3_int64* out) noexcept {
    *out = static_cast<sqlite3_int64>(cursor_of(cursor).position);
    return SQLITE_OK;
}

constexpr sqlite3_module methods = [] {
    sqlite3_module all{};
    all.xConnect = connect_table;
    all.xDisconnect = disconnect_table;
    all.xBestIndex = best_index;
    all.xOpen = open_cursor;
    all.xClose = close_cursor;
    all.xFilter = filter;
    all.xNext = next;
    all.xEof = eof;
    all.xColumn = column;
    all.xRowid = rowid;
    return all;
}();

}  // namespace

void add_all_locks_table(const std::shared_ptr<Connection>& connection) {
    auto* const db = connection->db();
    check(db,
          sqlite3_create_module_v2(db, "get_all_locks", &methods,
                                   std::make_unique<Share>(connection).release(), destroy<Share>));
}

}  // namespace caslock::sql
