// A GCC plugin: gives each function of a file a mode and a section, and reports what it compiled.
// plugin.py builds it, writes its orders and reads its report. See "Plugins" in GCC Internals.
//
// Modes are set once inlining is decided, so a plan never changes which functions exist. Under
// -flto they are set just before the functions are written out, so the link keeps them.
#define INCLUDE_MAP
#define INCLUDE_SET
#define INCLUDE_STRING
#define INCLUDE_VECTOR
#include "gcc-plugin.h"

#include "backend.h"
#include "target.h"
#include "tree.h"
#include "gimple.h"
#include "tree-pass.h"
#include "cgraph.h"
#include "context.h"
#include "diagnostic.h"
#include "stringpool.h"
#include "attribs.h"
#include "gimple-iterator.h"
#include "gimple-pretty-print.h"
#include "langhooks.h"
#include "opts.h"
#include "output.h"
#include "plugin-version.h"
#include "toplev.h"

int plugin_is_GPL_compatible;  // GCC loads no plugin without this symbol

extern "C" char *cplus_demangle_v3(const char *symbol, int options);

namespace {

using std::string;

// Orders and reports are records of a kind, a name and a value, each ended by a zero byte.
std::map<string, std::map<string, string>> orders;
string folder;
FILE *report;
bool awaits_arm_function, has_top_level_assembly;
void (*override_target_options)();

string order(const char *kind, const string &name = "") { return orders[kind][name]; }

void note(const char *kind, const string &name, const string &value = "") {
  fprintf(report, "%s%c%s%c%s%c", kind, 0, name.c_str(), 0, value.c_str(), 0);
}

string taken(char *allocated, const string &otherwise) {
  string text = allocated ? allocated : otherwise;
  free(allocated);
  return text;
}

string read_file(const string &path) {
  string text;
  struct stat status;
  if (stat(path.c_str(), &status) || !S_ISREG(status.st_mode)) return text;
  if (FILE *file = fopen(path.c_str(), "rb")) {
    text.resize(status.st_size);
    text.resize(fread(&text[0], 1, text.size(), file));
    fclose(file);
  }
  return text;
}

void read_orders(const string &source) {
  string text = read_file(folder + "/orders"), current;
  for (const char *field = text.c_str(); *field;) {
    string record[3];
    for (string &part : record) field += (part = field).size() + 1;
    if (record[0] == "source") current = record[1];
    if (current.empty() || current == source) orders[record[0]][record[1]] = record[2];
  }
}

const char *mode_name(int flags) { return flags & MASK_THUMB ? "thumb" : "arm"; }

const char *mode_of(tree function) {
  tree options = DECL_FUNCTION_SPECIFIC_TARGET(function);
  if (!options) options = target_option_default_node;
  return mode_name(TREE_TARGET_OPTION(options)->x_target_flags);
}

// Without the suffix of a clone such as f.constprop.0.
string symbol_of(tree function) {
  string symbol = targetm.strip_name_encoding(IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(function)));
  return symbol.substr(0, symbol.find('.'));
}

string name_of(tree function) {
  const int with_parameters_and_qualifiers = 3;
  string symbol = symbol_of(function);
  return taken(cplus_demangle_v3(symbol.c_str(), with_parameters_and_qualifiers), symbol);
}

// The function whose code an alias or a thunk stands for.
cgraph_node *body_of(cgraph_node *node) { return node->function_symbol(); }

template <typename Visit> void for_each_statement(function *body, Visit visit) {
  basic_block block;
  FOR_EACH_BB_FN(block, body)
    for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at))
      if (!is_gimple_debug(gsi_stmt(at))) visit(gsi_stmt(at));
}

// ---- The file ----

// Debug information and -frecord-gcc-switches list the options. They must not list ours.
void correct_recorded_options() {
  const char *flag = TARGET_THUMB ? "-mthumb" : "-marm";
  for (unsigned i = 1; i < save_decoded_options_count; i++) {
    cl_decoded_option &option = save_decoded_options[i];
    bool names_us = option.opt_index == OPT_fplugin_ || option.opt_index == OPT_fplugin_arg_;
    if (option.opt_index == OPT_iplugindir_ || (names_us && strstr(option.arg, "systemorph"))) {
      cl_decoded_option *end = save_decoded_options + save_decoded_options_count--;
      memmove(&option, &option + 1, (end - &option - 1) * sizeof option);
      i--;
    } else if (option.opt_index == OPT_marm || option.opt_index == OPT_mthumb) {
      option.opt_index = TARGET_THUMB ? OPT_mthumb : OPT_marm;
      option.orig_option_with_args_text = option.canonical_option[0] = flag;
    }
  }
}

// The first moment at which the source's name is known, and the last for -marm and -mthumb.
void begin_file() {
  string source = taken(lrealpath(main_input_filename), "");
  read_orders(source);
  if (order("own").empty()) orders["own"][""] = mode_name(target_flags);
  string flag = order("flag").empty() ? order("own") : order("flag");
  target_flags = flag == "thumb" ? target_flags | MASK_THUMB : target_flags & ~MASK_THUMB;
  correct_recorded_options();

  string path = folder + "/report-XXXXXX";
  if (!(report = fdopen(mkstemp(&path[0]), "wb")))
    fatal_error(UNKNOWN_LOCATION, "systemorph cannot write to %s", folder.c_str());
  note("source", source, order("own"));
  note("flag", "", flag);
  fflush(report);
  override_target_options();
}

// ---- Macros that follow the mode ----

bool tests_mode(const string &text) {
  // This holds in both modes, and newlib has it in a header that nearly every file includes.
  const string either_mode = " defined(__arm__) || defined(";
  for (const char *macro :
       {"__thumb", "__THUMBE", "__ARM_32BIT", "__ARM_FEATURE_", "__GCC_ASM_FLAG_OUTPUTS"})
    for (const char *at = text.c_str(); (at = strstr(at, macro)); at++) {
      size_t before = MIN(size_t(at - text.c_str()), either_mode.size());
      string lead(at - before, at);
      if (lead != either_mode && lead != "(" + either_mode.substr(1)) return true;
    }
  return false;
}

bool any_file_tests_mode() {
  std::set<string> seen;
  for (unsigned i = 0; i < LINEMAPS_ORDINARY_USED(line_table); i++) {
    const char *path = ORDINARY_MAP_FILE_NAME(LINEMAPS_ORDINARY_MAP_AT(line_table, i));
    if (path && seen.insert(path).second && tests_mode(read_file(path))) return true;
  }
  for (unsigned i = 1; i < save_decoded_options_count; i++)
    if (save_decoded_options[i].opt_index == OPT_D && tests_mode(save_decoded_options[i].arg))
      return true;
  return false;
}

string fingerprint(cgraph_node *node) {
  char *text;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  push_cfun(node->get_fun());
  for_each_statement(cfun, [&](gimple *each) { print_gimple_stmt(stream, each, 0, TDF_NOUID); });
  pop_cfun();
  fclose(stream);
  return std::to_string(std::hash<string>()(taken(text, "")));
}

// A file that tests the mode ends here, so that it can be compared under the other mode's macros.
void after_parsing(void *, void *) {
  bool stops = !order("check macros").empty() && any_file_tests_mode();
  stops |= !order("fingerprints").empty();
  cgraph_node *node;
  FOR_EACH_DEFINED_FUNCTION(node) {
    string name = name_of(node->decl);
    if (orders["mode"].count(name)) note("defined", name);
    if (stops && node->has_gimple_body_p()) note("fingerprint", name, fingerprint(node));
  }
  if ((has_top_level_assembly = symtab->first_asm_symbol())) note("top-level assembly", "");
  if (stops) {
    note("stopped", "");
    exit(FATAL_EXIT_CODE);
  }
}

// ---- Each function ----

// Returns whether the body holds code that is written for an instruction set.
bool note_assembly(const string &name, function *body) {
  bool found = false;
  for_each_statement(body, [&](gimple *each) {
    gasm *assembly = dyn_cast<gasm *>(each);
    bool is_intrinsic = gimple_call_builtin_p(each, BUILT_IN_MD);
    if (is_intrinsic || (assembly && *gimple_asm_string(assembly))) {
      note("assembly", name, assembly ? gimple_asm_string(assembly) : "");
      found = true;
    }
  });
  return found;
}

// Returns whether the scope holds inlined code that depends on the mode's macros.
bool inlines_dependent(tree scope) {
  if (!scope || orders["dependent"].empty()) return false;
  tree origin = block_ultimate_origin(scope);
  if (origin && TREE_CODE(origin) == FUNCTION_DECL && orders["dependent"].count(name_of(origin)))
    return true;
  for (tree inner = BLOCK_SUBBLOCKS(scope); inner; inner = BLOCK_CHAIN(inner))
    if (inlines_dependent(inner)) return true;
  return false;
}

// Returns whether the function is tied to its mode, in a way that inlining would pass on.
bool note_body(tree function) {
  string name = name_of(function);
  bool dependent = orders["dependent"].count(name) || inlines_dependent(DECL_INITIAL(function));
  if (dependent) note("dependent", name);
  return note_assembly(name, DECL_STRUCT_FUNCTION(function)) || dependent;
}

tree argument_of(const string &text) {
  return build_tree_list(NULL_TREE, build_string(text.size() + 1, text.c_str()));
}

void set_mode(tree function, const string &mode) {
  if (mode == mode_of(function)) return;
  bool had_error = seen_error();
  targetm.target_option.valid_attribute_p(function, get_identifier("target"), argument_of(mode), 0);
  if (seen_error() && !had_error) note("mode refused", "");
}

// Returns the attribute, if the user has said with one how the function is to be compiled.
string deciding_attribute(tree function) {
  for (const char *name : {"naked", "section", "target", "interrupt", "isr"})
    if (lookup_attribute(name, DECL_ATTRIBUTES(function))) return name;
  return "";
}

bool holds_variable(const string &section) {
  varpool_node *variable;
  FOR_EACH_DEFINED_VARIABLE(variable)
    if (variable->get_section() && section == variable->get_section()) return true;
  return false;
}

// GCC allows one COMDAT group to a section name, so each name gets a comment that the assembler
// drops. The assembler allows code no share in a variable's section, so that gets a namesake.
void place(cgraph_node *node, const string &section) {
  bool needs_namesake = !node->get_comdat_group() && holds_variable(section);
  string ending = needs_namesake ? ",\"ax\",%progbits,unique,1 @" : "";
  node->set_section((section + ending + "/*" + node->asm_name() + "*/").c_str());
  node->implicit_section = false;
}

// A link with -flto forgets the sections of inline functions and templates, but not attributes.
const char section_attribute[] = "systemorph section";

void keep_for_link(tree function, const string &section) {
  tree &attributes = DECL_ATTRIBUTES(function);
  attributes = tree_cons(get_identifier(section_attribute), argument_of(section), attributes);
}

void place_at_link() {
  cgraph_node *node;
  FOR_EACH_DEFINED_FUNCTION(node) {
    tree kept = lookup_attribute(section_attribute, DECL_ATTRIBUTES(node->decl));
    if (kept && !node->alias && !node->inlined_to)
      place(node, TREE_STRING_POINTER(TREE_VALUE(TREE_VALUE(kept))));
  }
}

// Returns whether any function is in another mode than the command's own.
bool carry_out_orders() {
  bool switched = false;
  cgraph_node *node;
  FOR_EACH_DEFINED_FUNCTION(node) {
    if (node->inlined_to || DECL_EXTERNAL(node->decl) || !body_of(node)->definition) continue;
    tree body = body_of(node)->decl;
    string name = name_of(body), attribute = deciding_attribute(body);
    string mode = order("mode", name), section = order("section", name);
    if (mode.empty()) mode = order("unlisted");
    if (mode.empty() || !attribute.empty()) mode = order("own");
    if (lookup_attribute("target", DECL_ATTRIBUTES(body))) {
      mode = mode_of(body);
    } else {
      set_mode(node->decl, mode);
      switched |= mode != order("own");
    }
    if (!section.empty() && !node->alias && attribute != "naked" && attribute != "section") {
      place(node, section);
      if (flag_generate_lto) keep_for_link(node->decl, section);
    }
    note("symbol", symbol_of(node->decl), name);
    if (node->decl != body) continue;
    note("function", name, mode);
    if (!attribute.empty()) note("attribute", name, attribute);
    if (DECL_COMDAT(body) || DECL_ONE_ONLY(body)) note("shared", name);
  }
  return switched;
}

void look_for_arm_functions() {
  cgraph_node *node;
  FOR_EACH_FUNCTION_WITH_GIMPLE_BODY(node)
    if (!node->inlined_to && !DECL_EXTERNAL(node->decl))
      awaits_arm_function |= !strcmp(mode_of(node->decl), "arm");
}

// This pass lists the auto-increment addresses once, for the first function that it sees. If that
// one were Thumb, which has few, the file's ARM functions would come out up to 12% slower.
void before_pass(void *runs, void *) {
  if (!awaits_arm_function || !current_pass->name || strcmp(current_pass->name, "auto_inc_dec"))
    return;
  if (TARGET_THUMB) *static_cast<bool *>(runs) = false;
  else awaits_arm_function = false;
}

void before_writing_for_link() {
  note("lto", "");
  cgraph_node *node;
  FOR_EACH_FUNCTION_WITH_GIMPLE_BODY(node) {
    // The link could inline it into a function of the other mode, in any file.
    bool is_tied = note_body(node->decl);
    if (is_tied && !order("isolate").empty() && !DECL_DISREGARD_INLINE_LIMITS(node->decl))
      DECL_UNINLINABLE(node->decl) = true;
  }
  carry_out_orders();
}

const pass_data lto_pass_data = {SIMPLE_IPA_PASS, "*systemorph", OPTGROUP_NONE, TV_NONE};

struct lto_pass : simple_ipa_opt_pass {
  lto_pass() : simple_ipa_opt_pass(lto_pass_data, g) {}
  bool gate(function *) override { return flag_generate_lto && !seen_error(); }
  unsigned execute(function *) override { return before_writing_for_link(), 0; }
};

void after_inlining_is_decided(void *, void *) {
  if (!flag_generate_lto && carry_out_orders()) look_for_arm_functions();
}

bool is_switched;  // of the function being compiled

void before_function(void *, void *) {
  note_body(current_function_decl);
  is_switched = order("own") != mode_of(current_function_decl) &&
                deciding_attribute(current_function_decl).empty();
  if (!seen_error()) note("compiling", "", name_of(current_function_decl));
  fflush(report);
}

void after_function(void *, void *) {
  if (!seen_error()) note("compiling", "");
  // Assembly that follows a function expects the state that the user's own build leaves.
  if (has_top_level_assembly && !flag_toplevel_reorder && is_switched)
    fprintf(asm_out_file, "\t.%s\n", order("own").c_str());
}

void before_link_time_code(void *, void *) {
  if (flag_wpa) return;
  place_at_link();
  look_for_arm_functions();
}

}  // namespace

int plugin_init(plugin_name_args *plugin, plugin_gcc_version *version) {
  if (!plugin_default_version_check(version, &gcc_version)) return 1;
  const char *name = plugin->base_name;
  std::map<string, const char *> arguments;
  for (int i = 0; i < plugin->argc; i++) arguments[plugin->argv[i].key] = plugin->argv[i].value;
  register_callback(name, PLUGIN_OVERRIDE_GATE, before_pass, NULL);
  if (lang_GNU_C() || lang_GNU_CXX()) {
    folder = arguments["folder"];
    override_target_options = targetm.target_option.override;
    targetm.target_option.override = begin_file;
    register_callback(name, PLUGIN_ALL_IPA_PASSES_START, after_parsing, NULL);
    register_pass_info pass = {new lto_pass, "remove_symbols", 1, PASS_POS_INSERT_AFTER};
    register_callback(name, PLUGIN_PASS_MANAGER_SETUP, NULL, &pass);
    register_callback(name, PLUGIN_ALL_IPA_PASSES_END, after_inlining_is_decided, NULL);
    register_callback(name, PLUGIN_ALL_PASSES_START, before_function, NULL);
    register_callback(name, PLUGIN_ALL_PASSES_END, after_function, NULL);
  } else {  // the compiler that a link with -flto runs
    correct_recorded_options();
    if (arguments.count("mixed"))
      register_callback(name, PLUGIN_ALL_IPA_PASSES_END, before_link_time_code, NULL);
  }
  return 0;
}
