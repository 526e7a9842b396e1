project(
  'sonde',
  'c',
  version: '1.0.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DSONDE_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow',
  '-Wmissing-prototypes',
  '-fstack-protector-strong',
  language: 'c',
)

if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

subdir('lib')
subdir('src')
executable(
  'sonde',
  'src/cli/main.c',
  link_with: commands,
  dependencies: core_dependency,
  install: true,
)
install_symlink('sonde-dtrace', pointing_to: 'sonde', install_dir: get_option('bindir'))
subdir('bench/drain')
subdir('tests')
