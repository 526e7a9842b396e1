sources += files(
  'go.c',
  'pclntab.c',
  'roles.c',
)
