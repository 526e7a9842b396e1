# What runs inside other programs. Those are not built with Sonde's sanitizers.
library_folders = include_directories('.', '../include')
common_sources = files('common/filter.c', 'common/payload.c', 'common/rundir_lookup.c')

if get_option('fuzzers')
  subdir_done()
endif

inside_others = {
  'include_directories': [library_folders, include_directories('../src')],
  'c_args': ['-fno-plt', '-fno-stack-protector'],
  'gnu_symbol_visibility': 'hidden',
  'override_options': ['b_sanitize=none'],
}

trace_objects = static_library(
  'trace-objects',
  common_sources,
  'trace/binary.c',
  'trace/budget.c',
  'trace/catalog.c',
  'trace/chunks.c',
  'trace/emit.c',
  'trace/identity.c',
  'trace/losses.c',
  'trace/memory_limits.c',
  'trace/modules.c',
  'trace/pool.c',
  'trace/process.c',
  'trace/rundir_files.c',
  'trace/statedump.c',
  'trace/system.c',
  'trace/tracef.c',
  'trace/writer_sets.c',
  pic: true,
  kwargs: inside_others,
)

# It is bound at once, since a signal handler's stack may be too small for the loader.
trace_library = shared_library(
  'sonde-trace',
  link_whole: trace_objects,
  soversion: '1',
  link_args: [
    '-Wl,-z,now,-z,nodelete,-Bsymbolic-functions',
    '-Wl,--version-script=' + meson.current_source_dir() / 'trace/exports.map',
  ],
  link_depends: 'trace/exports.map',
  dependencies: dependency('threads'),
  kwargs: inside_others,
)

custom_target(
  input: trace_objects,
  output: 'libsonde-trace.a',
  command: [find_program('../scripts/seal-archive'), '@INPUT@', '@OUTPUT@'],
  build_by_default: true,
)

helpers = {
  'agents': ['agents/agents.c'],
  'dl': ['preload/dl.c', 'trace/binary.c', 'trace/system.c'],
  'functions': ['preload/functions.c'],
  'functions-fast': ['preload/functions-fast.c'],
  'libc': ['preload/libc.c'],
  'pthread': ['preload/pthread.c'],
}
foreach name, sources : helpers
  shared_library(
    'sonde-trace-' + name,
    sources,
    link_with: trace_library,
    link_args: '-Wl,-z,now',
    dependencies: dependency('dl'),
    kwargs: inside_others,
  )
endforeach
