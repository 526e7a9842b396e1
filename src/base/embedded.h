/* Files that the build embeds in the executable. A NUL follows each, outside its size. */
#pragma once

#include "base/common.h"

extern const struct span embedded_sampler_bpf_o;
extern const struct span embedded_symbol_printer_bpf_o;
extern const struct span embedded_targets_bpf_o;
extern const struct span embedded_waits_bpf_o;
extern const struct span embedded_d_library_bpf_o;
extern const struct span embedded_d_user_stack_bpf_o;
extern const struct span embedded_prelude_d;
extern const struct span embedded_flame_js;
extern const struct span embedded_flame_css;
extern const struct span embedded_page_html;
extern const struct span embedded_examples_txt;
extern const struct span embedded_screen_terminfo;
