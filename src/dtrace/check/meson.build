sources += files(
  'actions.c',
  'aggregations.c',
  'arguments.c',
  'assignments.c',
  'builtins.c',
  'calls.c',
  'check.c',
  'conversions.c',
  'expression.c',
  'formats.c',
  'names.c',
  'operators.c',
)
