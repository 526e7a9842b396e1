source_folder = include_directories('.')

libraries = [
  dependency('libbpf', version: '>=1.0'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('threads'),
  dependency('dl'),
  compiler.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  # Its header alone: the library is loaded when it is needed.
  dependency('libdebuginfod').partial_dependency(compile_args: true),
]

# The kernel's asm/ headers are in the host's multiarch folder, which -target bpf does not search.
multiarch = run_command(compiler.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_flags = [
  '-target', 'bpf', '-D__x86_64__', '-O2', '-g', '-Wall', '-Wextra',
  '-I' + meson.current_source_dir(), '-idirafter', '/usr/include' / multiarch,
]
if get_option('werror')
  bpf_flags += '-Werror'
endif

to_embed = {
  'flame_js': files('../web/flame.js'),
  'flame_css': files('../web/flame.css'),
}
foreach program : ['sampler', 'symbol_printer']
  to_embed += {
    program + '_bpf_o': custom_target(
      input: 'kernel/bpf' / program + '.bpf.c',
      output: program + '.bpf.o',
      depfile: program + '.bpf.d',
      command: [
        find_program('clang'), bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
      ],
    ),
  }
endforeach

embedded = []
foreach name, file : to_embed
  embedded += custom_target(
    input: file,
    output: 'embedded_' + name + '.c',
    command: [find_program('../scripts/embed'), name, '@INPUT@'],
    capture: true,
  )
endforeach

core = static_library(
  'core',
  embedded,
  files(
    'arch/code.c',
    'arch/registers.c',
    'base/arena.c',
    'base/buffer.c',
    'base/error.c',
    'base/file.c',
    'base/input.c',
    'base/map.c',
    'base/memory.c',
    'base/message.c',
    'base/output.c',
    'base/parse.c',
    'base/table.c',
    'base/text.c',
    'capture/capture.c',
    'capture/child.c',
    'capture/drain.c',
    'capture/event_set.c',
    'capture/perf_records.c',
    'capture/sampling.c',
    'capture/target.c',
    'kernel/bpf_loader.c',
    'kernel/cgroup.c',
    'kernel/event_names.c',
    'kernel/perf_event.c',
    'kernel/procfs.c',
    'kernel/sampler.c',
    'kernel/symbol_printer.c',
    'kernel/system.c',
    'kernel/tracefs.c',
    'live/doctor.c',
    'live/recorder.c',
    'live/signals.c',
    'live/summary.c',
    'model/profile.c',
    'model/recording_blocks.c',
    'model/recording_reader.c',
    'model/recording_writer.c',
    'model/strings.c',
    'stacks/address_space.c',
    'stacks/binary.c',
    'stacks/expression.c',
    'stacks/kernel_names.c',
    'stacks/mapped_file.c',
    'stacks/name_worker.c',
    'stacks/resolver.c',
    'stacks/runtimes/jit_names.c',
    'stacks/runtimes/perf_map.c',
    'stacks/site.c',
    'stacks/tasks.c',
    'stacks/walker.c',
    'symbols/cfi_row.c',
    'symbols/cfi_table.c',
    'symbols/debug_files.c',
    'symbols/debug_info.c',
    'symbols/debuginfod.c',
    'symbols/demangle.c',
    'symbols/elf_file.c',
    'symbols/go_table.c',
    'symbols/kallsyms.c',
    'symbols/late_names.c',
    'symbols/namer.c',
    'symbols/symbol_table.c',
    'views/call_tree.c',
    'views/coverage.c',
    'views/filter.c',
    'views/flame.c',
    'views/fold.c',
    'views/frames.c',
    'views/palette.c',
    'views/report.c',
    'views/report_entries.c',
    'views/report_tree.c',
    'views/sort_keys.c',
    'views/tally.c',
  ),
  include_directories: source_folder,
  dependencies: libraries,
)
core_dependency = declare_dependency(
  link_with: core,
  include_directories: source_folder,
  dependencies: libraries,
)

command_sources = files(
  'cli/doctor.c',
  'cli/flame.c',
  'cli/fold.c',
  'cli/main.c',
  'cli/options.c',
  'cli/reading.c',
  'cli/reading_options.c',
  'cli/record.c',
  'cli/record_options.c',
  'cli/report.c',
)
