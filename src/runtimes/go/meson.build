sources += files(
  'go.c',
  'pclntab.c',
)
