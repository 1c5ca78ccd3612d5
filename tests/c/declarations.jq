# Turns clang's syntax tree of the header into one line for each declaration. The parameters' names
# count, so that two of one type cannot change places.
def children(kind): (.inner // [])[] | select(.kind == kind);
def ours: select(.name // "" | test("^caslock_"; "i"));

.inner[]
| if .kind == "EnumDecl" then
      children("EnumConstantDecl") | ours
      | "constant \(.name) = " + (first(.. | objects | select(.kind == "ConstantExpr") | .value)
          // error("give \(.name) an explicit value"))
  else ours
      | if .kind == "FunctionDecl" then
            "function \(.name)(\([children("ParmVarDecl") | "\(.type.qualType) \(.name)"] | join(", ")))"
                + " -> \(.type.qualType | sub(" *\\(.*"; ""))"
        elif .kind == "TypedefDecl" then "typedef \(.name): \(.type.qualType)"
        elif .kind == "RecordDecl" and (.completeDefinition | not) then empty
        else error("\(.name) is no function, constant, typedef or opaque struct") end
  end
