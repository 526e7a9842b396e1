sources += files(
  'flame.c',
  'fold.c',
  'palette.c',
)

to_embed += {'flame_js': files('flame.js'), 'flame_css': files('flame.css')}
