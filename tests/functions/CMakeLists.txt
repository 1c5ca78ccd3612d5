# The GET_LOCK family inside PostgreSQL. tests/user_locks holds it against MariaDB's.
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
caslock_test(functions_test
  SOURCES answers_test.cpp beside_clients_test.cpp command_test.cpp fixture.cpp install_test.cpp
    migration_test.cpp pooler_test.cpp slots_test.cpp transactions_test.cpp waiting_test.cpp
    ../library/harness/expect_error.cpp ../library/harness/pending.cpp
  LIBRARIES caslock nlohmann_json::nlohmann_json PkgConfig::libpq PkgConfig::utf8proc
  DEPENDS caslock_cli)
