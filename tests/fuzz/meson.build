foreach name : [
  'code', 'ctf', 'd', 'dwarf', 'filter', 'jit', 'perf_data', 'pprof', 'python_lines',
  'recording', 'rings', 'target_name', 'text', 'unwind',
]
  executable(
    name,
    name + '.c',
    'fuzz.c',
    link_with: commands,
    link_args: get_option('fuzzers') ? '-fsanitize=fuzzer' : [],
    dependencies: core_dependency,
    # Any build lists them, so that clang-tidy knows their flags.
    build_by_default: get_option('fuzzers'),
  )
endforeach
