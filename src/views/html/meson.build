sources += files(
  'page.c',
  'page_enums.c',
  'page_header.c',
  'page_sources.c',
  'page_tables.c',
)

# Each module comes after those that it imports.
page_sources = [files('page/page.html', 'page/page.css')]
foreach module : [
  'enums', 'data_reader', 'format', 'dom', 'field_values', 'rows', 'data', 'state', 'selection',
  'weights', 'call_tree', 'colours', 'canvas', 'table', 'flame_layout', 'flame_view',
  'function_view', 'source_view', 'span_view', 'causes', 'wait_view', 'filter_operands',
  'filter_parser', 'filter_evaluator', 'filter_terms', 'event_filter', 'event_view', 'about_view',
  'tracks', 'hit_testing', 'details', 'state_band', 'track_painter', 'timeline_painter',
  'timeline_view', 'toolbar', 'banner', 'main',
]
  page_sources += files('page' / module + '.js')
endforeach

to_embed += {
  'page_html': custom_target(
    input: page_sources,
    output: 'page.html',
    command: [find_program(scripts / 'bundle-page'), '@INPUT@'],
    capture: true,
  ),
}
