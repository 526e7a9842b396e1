sources += files(
  'count_table.c',
)
