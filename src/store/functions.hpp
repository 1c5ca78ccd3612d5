// The statement that installs or removes the PostgreSQL functions, from schema/functions.
#pragma once

#include "store/table_name.hpp"

namespace caslock::store {

struct FunctionsChange {
    bool remove{};
    std::string_view flavour{};  ///< Empty for the one that is installed.
};

std::string functions_script(FunctionsChange change, const TableName& table);

}  // namespace caslock::store
