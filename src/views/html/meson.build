sources += files(
  'page.c',
  'page_columns.c',
  'page_enums.c',
  'page_header.c',
  'page_sources.c',
)

# Each module comes after those that it imports.
page_sources = [files('page/page.html', 'page/page.css')]
foreach module : [
  'enums', 'page_data', 'format', 'dom', 'values', 'rows', 'data', 'state', 'selection', 'weights',
  'branches', 'colours', 'canvas', 'table', 'flame_layout', 'flame_view', 'function_view',
  'source_view', 'span_view', 'causes', 'wait_view', 'filter_operands', 'filter_parser',
  'filter_evaluator', 'filter_terms', 'event_filter', 'event_view', 'about_view',
  'lanes', 'picking', 'details', 'shares', 'lane_painter', 'timeline_painter', 'timeline_view',
  'toolbar', 'banner', 'main',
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
