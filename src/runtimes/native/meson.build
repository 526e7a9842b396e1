sources += files(
  'roles.c',
)
