// Text for traces. Versions, tokens and the database's times are shown as true times, in seconds.
#pragma once

#include "engine/statement.hpp"
#include "simulation/scenario.hpp"

namespace caslock::simulation {

/// Those that it reads or writes.
std::vector<std::string_view> names_in(const engine::Statement& statement);

std::string describe(const Scenario& scenario);
std::string describe(const engine::Request& request);
std::string describe(const engine::Statement& statement);
std::string describe(const engine::Response& response);
std::string describe(const rules::Row& row);
std::string describe(const Event& event);
std::string describe_token(Token token);

}  // namespace caslock::simulation
