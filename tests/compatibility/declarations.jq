# Turns clang's syntax tree of a namespace into one line for each fact that a built program relies
# on. $exported has the library's symbols, one to a line.
def spelling: .desugaredQualType // .qualType;
def children(kind): (.inner // [])[] | select(.kind == kind);

def enumerators($name):
    foreach children("EnumConstantDecl") as $each (-1;
        (first($each | .. | objects | select(.kind == "ConstantExpr") | .value | tonumber) // . + 1);
        "enumerator \($name)::\($each.name) = \(.)");

def record($name):
    [children("FieldDecl")] as $fields
    | "type \($name): \($fields | length) fields"
        + ([(.bases // [])[] | ", base \(.type | spelling)"] | join(""))
        + ([.inner[] | select(.virtual or any(children("OverrideAttr"); true))
            | ", virtual \(.name) \(.type | spelling)"] | join(""))
        + (if .definitionData.canPassInRegisters then ", passed in registers" else "" end),
      ($fields | to_entries[]
        | "field \($name)::\(.value.name): #\(.key + 1), \(.value.type | spelling)"
            + ([.value | children("ConstantExpr") | ", \(.value) bits"] | join("")));

# A symbol's name has the types of the parameters, but neither the result's nor `static`.
def result:
    (if .storageClass == "static" then "static " else "" end)
    + (.type | spelling | sub(" *(?<group>\\((?:[^()]|\\g<group>)*\\))[^()]*$"; ""));

def facts($scope):
    "\($scope)\(.name)" as $name
    | if .isImplicit then empty
      elif .kind == "NamespaceDecl" then (.inner // [])[] | facts("\($name)::")
      elif .kind == "ClassTemplateDecl" then children("CXXRecordDecl") | .name += "<>" | facts($scope)
      elif .kind == "CXXRecordDecl" and .completeDefinition then
          record($name), (.inner[] | facts("\($name)::"))
      elif .kind == "EnumDecl" then
          "enum \($name): \(.fixedUnderlyingType | spelling)", enumerators($name)
      elif .kind == "TypeAliasDecl" or .kind == "TypedefDecl" then
          "alias \($name): \(.type | spelling)"
      elif .mangledName and (.mangledName | IN($exported | split("\n")[])) then
          "result \(.mangledName): \(result)"
      else empty end;

select(.kind == "NamespaceDecl") | facts("")
