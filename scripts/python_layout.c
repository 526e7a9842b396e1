/* Prints the row of src/runtimes/python/generated_layouts.c for the headers that it is compiled
 * with.
 */
#define Py_BUILD_CORE
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#include <stddef.h>
#include <stdio.h>

#define VALUE(name, value) printf("." #name " = %ld,\n", (long)(value))
#define OFFSET(name, type, member) VALUE(name, offsetof(type, member))

static void print_threads(void)
{
	OFFSET(chain.first_interpreter, _PyRuntimeState, interpreters.head);
	OFFSET(chain.next_interpreter, PyInterpreterState, next);
#if PY_MINOR_VERSION >= 11
	OFFSET(chain.first_thread, PyInterpreterState, threads.head);
#else
	OFFSET(chain.first_thread, PyInterpreterState, tstate_head);
#endif
	OFFSET(chain.previous_thread, PyThreadState, prev);
	OFFSET(chain.next_thread, PyThreadState, next);
	OFFSET(chain.thread_pointer, PyThreadState, thread_id);
#if PY_MINOR_VERSION >= 13
	OFFSET(chain.top_frame, PyThreadState, current_frame);
	OFFSET(published_first_thread, _PyRuntimeState,
	       debug_offsets.interpreter_state.threads_head);
	OFFSET(published_first_interpreter, _PyRuntimeState,
	       debug_offsets.runtime_state.interpreters_head);
	OFFSET(published_next_interpreter, _PyRuntimeState, debug_offsets.interpreter_state.next);
#elif PY_MINOR_VERSION >= 11
	OFFSET(chain.c_frame, PyThreadState, cframe);
	OFFSET(chain.top_frame, _PyCFrame, current_frame);
#else
	OFFSET(chain.top_frame, PyThreadState, frame);
#endif
#if PY_MINOR_VERSION >= 12
	PyThreadState active = { ._status.active = 1 };
	uint32_t mask;

	memcpy(&mask, &active._status, sizeof(mask));
	OFFSET(chain.thread_status, PyThreadState, _status);
	VALUE(chain.active_mask, mask);
#else
	OFFSET(chain.gil_holder, _PyRuntimeState, gilstate.tstate_current);
#endif
}

static void print_frames(void)
{
#if PY_MINOR_VERSION >= 11
	OFFSET(chain.frame_caller, _PyInterpreterFrame, previous);
	OFFSET(chain.frame_locals, _PyInterpreterFrame, localsplus);
	OFFSET(chain.frame_globals, _PyInterpreterFrame, f_globals);
	OFFSET(chain.code_qualified_name, PyCodeObject, co_qualname);
	OFFSET(code_instructions, PyCodeObject, co_code_adaptive);
#else
	OFFSET(chain.frame_caller, PyFrameObject, f_back);
	OFFSET(chain.frame_locals, PyFrameObject, f_localsplus);
	OFFSET(chain.frame_globals, PyFrameObject, f_globals);
	OFFSET(chain.frame_code, PyFrameObject, f_code);
	OFFSET(chain.frame_position, PyFrameObject, f_lasti);
#endif
#if PY_MINOR_VERSION >= 13
	OFFSET(chain.frame_code, _PyInterpreterFrame, f_executable);
	OFFSET(chain.frame_position, _PyInterpreterFrame, instr_ptr);
#elif PY_MINOR_VERSION >= 11
	OFFSET(chain.frame_code, _PyInterpreterFrame, f_code);
	OFFSET(chain.frame_position, _PyInterpreterFrame, prev_instr);
#endif
#if PY_MINOR_VERSION >= 14
	OFFSET(chain.frame_owner, _PyInterpreterFrame, owner);
	VALUE(chain.first_c_owner, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
	OFFSET(chain.frame_owner, _PyInterpreterFrame, owner);
	VALUE(chain.first_c_owner, FRAME_OWNED_BY_CSTACK);
#elif PY_MINOR_VERSION == 11
	OFFSET(chain.frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
	OFFSET(chain.code_name, PyCodeObject, co_name);
	OFFSET(chain.code_file, PyCodeObject, co_filename);
	OFFSET(chain.code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION >= 10
	OFFSET(chain.code_lines, PyCodeObject, co_linetable);
#else
	OFFSET(chain.code_lines, PyCodeObject, co_lnotab);
#endif
}

static void print_objects(void)
{
	VALUE(chain.ascii_text, sizeof(PyASCIIObject));
	VALUE(chain.compact_text, sizeof(PyCompactUnicodeObject));
	OFFSET(chain.text_state, PyASCIIObject, state);
	OFFSET(bytes_contents, PyBytesObject, ob_sval);
	OFFSET(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
	OFFSET(type_instance_size, PyTypeObject, tp_basicsize);
	OFFSET(chain.dict_keys, PyDictObject, ma_keys);
	OFFSET(dict_values, PyDictObject, ma_values);
#if PY_MINOR_VERSION >= 11
	OFFSET(chain.keys_log2_index_size, PyDictKeysObject, dk_log2_index_bytes);
	OFFSET(chain.keys_kind, PyDictKeysObject, dk_kind);
	OFFSET(keys_count, PyDictKeysObject, dk_nentries);
	OFFSET(chain.keys_index, PyDictKeysObject, dk_indices);
	OFFSET(values_items, PyDictValues, values);
#else
	OFFSET(type_dict_offset, PyTypeObject, tp_dictoffset);
#endif
}

int main(void)
{
	printf("{\n.minor_version = %d,\n", PY_MINOR_VERSION);
	print_threads();
	print_frames();
	print_objects();
	puts("},");
	return 0;
}
