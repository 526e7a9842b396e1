sources += files(
  'findings_json.c',
  'findings_text.c',
  'spike_summary.c',
)
