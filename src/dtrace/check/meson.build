sources += files(
  'actions.c',
  'aggregations.c',
  'arguments.c',
  'assignments.c',
  'builtin_variables.c',
  'check.c',
  'conversions.c',
  'expression.c',
  'formats.c',
  'names.c',
  'operators.c',
  'subroutines.c',
)
