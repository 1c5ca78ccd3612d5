// SOCI sends SET extra_float_digits as it connects. Behind a pooler that setting would stay with
// whichever server connection it reached. So SOCI connects to a stand-in within this process, and
// is then given the real connection.
#pragma once

namespace soci {
class session;
}

namespace caslock::store::postgresql {

/// Opens `sql` with a connection that leads nowhere. Returns false if libpq is older than 14, or
/// the process may have no Unix socket.
bool open_on_stand_in(soci::session& sql);

}  // namespace caslock::store::postgresql
