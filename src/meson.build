source_folder = [include_directories('.'), library_folders]

libraries = [
  dependency('libbpf', version: '>=1.0'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('libtraceevent').partial_dependency(link_args: true, links: true),
  dependency('capstone', include_type: 'system'),
  dependency('ncursesw').partial_dependency(link_args: true, links: true),
  compiler.find_library('m'),
  dependency('liblzma'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('json-c', version: '>=0.14'),
  compiler.find_library('unistring', has_headers: 'unistr.h'),
  dependency('threads'),
  dependency('dl'),
  compiler.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  # Their headers alone: each library is loaded when it is needed.
  dependency('libdebuginfod').partial_dependency(compile_args: true),
  dependency('libmicrohttpd', version: '>=0.9.71').partial_dependency(compile_args: true),
  dependency('libcurl', version: '>=7.66').partial_dependency(compile_args: true),
]

# The kernel's asm/ headers are in the host's multiarch folder, which -target bpf does not search.
multiarch = run_command(compiler.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_flags = [
  '-target', 'bpf', '-D__x86_64__', '-O2', '-g', '-Wall', '-Wextra',
  '-I' + meson.current_source_dir(), '-I' + meson.current_build_dir(),
  '-idirafter', '/usr/include' / multiarch,
]
if get_option('werror')
  bpf_flags += '-Werror'
endif

scripts = meson.project_source_root() / 'scripts'

# Each folder adds to these three.
sources = []
# By name, a file that goes into the program as data; see base/embedded.h.
to_embed = {}
# By name, a source and its extra flags. Each is embedded as NAME_bpf_o.
bpf_programs = {}

subdir('base')
subdir('arch')
subdir('linux')
subdir('model')
subdir('symbols')
subdir('recording')
subdir('unwind')
subdir('runtimes')
subdir('capture')
subdir('formats')
subdir('analysis')
subdir('views')
subdir('dtrace')
subdir('trace')
subdir('record')
subdir('watch')
subdir('doctor')
subdir('cli')

foreach program, build : bpf_programs
  to_embed += {
    program + '_bpf_o': custom_target(
      input: build[0],
      output: program + '.bpf.o',
      depfile: program + '.bpf.d',
      command: [
        find_program('clang'), bpf_flags, build[1],
        '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
      ],
    ),
  }
endforeach

foreach name, file : to_embed
  sources += custom_target(
    input: file,
    output: 'embedded_' + name + '.c',
    command: [find_program(scripts / 'embed'), name, '@INPUT@'],
    capture: true,
  )
endforeach

core = static_library(
  'core',
  sources,
  common_sources,
  include_directories: source_folder,
  dependencies: libraries,
)
core_dependency = declare_dependency(
  link_with: core,
  include_directories: source_folder,
  dependencies: libraries,
)
commands = static_library('commands', command_sources, dependencies: core_dependency)
