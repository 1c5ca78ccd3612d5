#pragma once

#include <openssl/crypto.h>

namespace caslock::store {

/// The drivers log in through OpenSSL, which by default cleans up at exit, before a static Client
/// has released its locks. This turns that off, unless the program has already started OpenSSL.
inline void keep_openssl_through_exit() { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr); }

}  // namespace caslock::store
