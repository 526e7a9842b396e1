sources += files(
  'directives.c',
  'lexer.c',
  'macros.c',
  'parse_declaration.c',
  'parse_expression.c',
  'parse_type.c',
  'parser.c',
)
