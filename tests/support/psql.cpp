#include "support/psql.hpp"

#include "support/files.hpp"
#include "support/url.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <array>

namespace caslock::test {

Psql::Psql(const std::string& url, const std::string& schema)
    : connection_{PQconnectdb(
                      with_parameter(without_own_parameters(url), "client_encoding=UTF8").c_str()),
                  PQfinish},
      pid_{std::to_string(PQbackendPID(connection_.get()))} {
    const auto keep = [](void* notices, const char* text) {
        static_cast<std::string*>(notices)->append(text);
    };
    PQsetNoticeProcessor(connection_.get(), keep, notices_.get());
    must(schema.empty() ? "SELECT 1" : "SET search_path = " + schema);
}

std::string Psql::operator()(const std::string& sql) {
    const std::unique_ptr<PGresult, void (*)(PGresult*)> owned{
        PQexec(connection_.get(), sql.c_str()), PQclear};
    const auto* result = owned.get();
    if (PQresultStatus(result) == PGRES_FATAL_ERROR) {
        const char* code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
        return fmt::format("error: {} {}", code != nullptr ? code : "",
                           PQerrorMessage(connection_.get()));
    }
    std::string rows;
    for (int row = 0; row < PQntuples(result); ++row) {
        for (int column = 0; column < PQnfields(result); ++column) {
            if (row + column > 0) rows += column == 0 ? ';' : '|';
            rows +=
                PQgetisnull(result, row, column) == 1 ? "NULL" : PQgetvalue(result, row, column);
        }
    }
    return rows;
}

std::string Psql::must(const std::string& sql) {
    auto rows = (*this)(sql);
    if (rows.starts_with("error: ")) throw std::runtime_error{rows};
    return rows;
}

void Psql::cancel() const {
    std::array<char, 256> error{};
    auto* request = PQgetCancel(connection_.get());
    PQcancel(request, error.data(), static_cast<int>(error.size()));
    PQfreeCancel(request);
}

ScratchSchema::ScratchSchema(const std::string& url) : admin_{url}, name_{unique_name("s")} {
    admin_.must("CREATE SCHEMA " + name_);
}

ScratchSchema::~ScratchSchema() { admin_("DROP SCHEMA " + name_ + " CASCADE"); }

}  // namespace caslock::test
