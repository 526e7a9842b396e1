sources += files(
  'browse.c',
  'browser.c',
  'cpu_bars.c',
  'drawing.c',
  'flame_page.c',
  'list_pages.c',
  'screen.c',
  'tree_page.c',
)

to_embed += {
  'screen_terminfo': custom_target(
    output: 'screen.terminfo',
    command: [find_program('infocmp'), '-0', '-q', '-Q2', 'screen'],
    capture: true,
  ),
}
