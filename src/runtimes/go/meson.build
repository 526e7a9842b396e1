sources += files(
  'pclntab.c',
)
