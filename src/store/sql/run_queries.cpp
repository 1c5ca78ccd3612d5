#include "store/sql/run_queries.hpp"

namespace caslock::store {

Sql run_template(Op op) {
    switch (op) {
        // The join makes a repeat harmless, with no error in the server's log.
        case Op::insert_run:
            return {
                "INSERT INTO @runs (name, token, owner, lease, started_at, ended_at, outcome,"
                " exit_code) SELECT :name, :token, :owner, :lease, @now - :started,"
                " CASE WHEN :running = 1 THEN 0 ELSE @now - :ended END, :outcome, :code"
                " FROM (SELECT 1) AS i LEFT JOIN @runs AS same ON same.name = :name"
                " AND same.token = :token WHERE same.name IS NULL AND @read_only = 0"};
        case Op::end_run:
            return {
                "UPDATE @runs SET ended_at = @greatest(started_at, @now - :ended),"
                " outcome = :outcome, exit_code = :code"
                " WHERE name = :name AND token = :token AND outcome = 'running'"
                " AND @read_only = 0"};
        case Op::trim_runs:
            return {
                "DELETE FROM @runs WHERE name = :name AND token < :first"
                " AND (outcome <> 'succeeded' OR token < :success) AND @read_only = 0"};
        case Op::read_runs:
            return {
                "SELECT token, owner, lease, started_at, ended_at, outcome, exit_code, "
                "length(name),"
                " @now, @read_only FROM (SELECT 1) AS i LEFT JOIN @runs ON name = :name"
                " ORDER BY token DESC",
                "ntnnntnncr"};
        case Op::last_successes:
            return {
                "SELECT name, max(CASE WHEN outcome = 'succeeded' THEN ended_at ELSE 0 END)"
                " FROM @runs WHERE name >= :prefix AND substr(name, 1, length(:prefix)) = :prefix"
                " GROUP BY name ORDER BY 2, 1 LIMIT :limit",
                "tn"};
        default:
            return {};
    }
}

}  // namespace caslock::store
