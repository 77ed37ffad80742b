"""What counts as a definition in each language.

A query captures the definition under its kind, and its name as @name. Where two patterns take the same name,
the earlier wins. @owner is a type that a method belongs to without standing inside it. A @scope gives its name
to what it holds, and is no definition itself.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    package: str
    query: str
    # Nodes that only wrap a definition, and belong to its lines.
    wrappers: tuple[str, ...] = ()
    entry: str = "language"


_PYTHON = """
(class_definition name: (_) @name) @class
(function_definition name: (_) @name) @function
(assignment left: (identifier) @name right: (lambda)) @function
(assignment left: (identifier) @name) @variable
(type_alias_statement left: (_) @name) @type
"""

_FUNCTION = "[(arrow_function) (function_expression) (generator_function)]"
_ECMASCRIPT = f"""
(class_declaration name: (_) @name) @class
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @method
(variable_declarator name: (identifier) @name value: {_FUNCTION}) @function
(variable_declarator name: (identifier) @name value: (class)) @class
(variable_declarator name: (identifier) @name
  value: (call_expression function: (identifier) @call) (#eq? @call "require")) @import
(lexical_declaration "const" (variable_declarator name: (identifier) @name) @constant)
(variable_declarator name: (identifier) @name) @variable
(pair key: (property_identifier) @name value: {_FUNCTION}) @method
(assignment_expression left: (member_expression object: (_) @owner property: (_) @name)
  right: {_FUNCTION}) @function
(export_statement "default" @name value: {_FUNCTION}) @function
(export_statement "default" @name value: (class)) @class
"""
_JAVASCRIPT = f"""{_ECMASCRIPT}
(field_definition property: (_) @name value: {_FUNCTION}) @method
(field_definition property: (_) @name) @field
"""
_TYPESCRIPT = f"""{_ECMASCRIPT}
(abstract_class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @enum
(internal_module name: (_) @name) @module
(function_signature name: (_) @name) @function
(method_signature name: (_) @name) @method
(abstract_method_signature name: (_) @name) @method
(public_field_definition name: (_) @name value: {_FUNCTION}) @method
(public_field_definition name: (_) @name) @field
"""
_ECMASCRIPT_WRAPPERS = (
    "export_statement",
    "lexical_declaration",
    "variable_declaration",
    "expression_statement",
    "ambient_declaration",
)

_GO = """
(function_declaration name: (_) @name) @function
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @method
(method_elem name: (_) @name) @method
(type_spec name: (_) @name type: (struct_type)) @struct
(type_spec name: (_) @name type: (interface_type)) @interface
(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(const_spec (identifier) @name) @constant
(var_spec (identifier) @name) @variable
"""

_RUST = """
(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(struct_item name: (_) @name) @struct
(union_item name: (_) @name) @struct
(enum_item name: (_) @name) @enum
(trait_item name: (_) @name) @trait
(type_item name: (_) @name) @type
(const_item name: (_) @name) @constant
(static_item name: (_) @name) @constant
(macro_definition name: (_) @name) @macro
(mod_item name: (_) @name body: (_)) @module
(impl_item type: (_) @name) @scope
"""

_JAVA = """
(class_declaration name: (_) @name) @class
(record_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @interface
(annotation_type_declaration name: (_) @name) @interface
(enum_declaration name: (_) @name) @enum
(method_declaration name: (_) @name) @method
(constructor_declaration name: (_) @name) @method
(enum_constant name: (_) @name) @constant
(constant_declaration declarator: (variable_declarator name: (_) @name)) @constant
(field_declaration declarator: (variable_declarator name: (_) @name)) @field
"""

_C = """
(function_definition declarator: [
  (function_declarator declarator: (identifier) @name)
  (pointer_declarator declarator: (function_declarator declarator: (identifier) @name))
  (pointer_declarator declarator: (pointer_declarator declarator:
    (function_declarator declarator: (identifier) @name)))]) @function
(struct_specifier name: (_) @name body: (_)) @struct
(union_specifier name: (_) @name body: (_)) @struct
(enum_specifier name: (_) @name body: (_)) @enum
(type_definition declarator: (type_identifier) @name) @type
(preproc_def name: (_) @name value: (_)) @constant
(preproc_function_def name: (_) @name) @macro
(translation_unit (declaration declarator: (init_declarator declarator: (identifier) @name)) @variable)
"""

LANGUAGES = {
    "py pyi": Language("tree_sitter_python", _PYTHON, ("decorated_definition", "expression_statement")),
    "js jsx mjs cjs": Language("tree_sitter_javascript", _JAVASCRIPT, _ECMASCRIPT_WRAPPERS),
    "ts mts cts": Language(
        "tree_sitter_typescript", _TYPESCRIPT, _ECMASCRIPT_WRAPPERS, "language_typescript"
    ),
    "tsx": Language("tree_sitter_typescript", _TYPESCRIPT, _ECMASCRIPT_WRAPPERS, "language_tsx"),
    "go": Language("tree_sitter_go", _GO, ("type_declaration", "const_declaration", "var_declaration")),
    "rs": Language("tree_sitter_rust", _RUST),
    "java": Language("tree_sitter_java", _JAVA),
    "c h": Language("tree_sitter_c", _C),
}
BY_SUFFIX = {suffix: language for suffixes, language in LANGUAGES.items() for suffix in suffixes.split()}
