sources += files(
  'breakdown.c',
  'report_entries.c',
  'report_fields.c',
  'sort_keys.c',
)
