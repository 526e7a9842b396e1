# Also named: java jvm jdk
sources += files(
  'cache.c',
  'code_cache.c',
  'code_list.c',
  'frames_x86_64.c',
  'hotspot.c',
  'methods.c',
  'roles.c',
  'unwind.c',
  'vm.c',
)
