sources += files(
  'libraries.c',
  'roles.c',
)
