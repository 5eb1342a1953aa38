/* Written by nirverify emit, for the nir_search of Mesa ${version}. Change the rules, not this file. */

% for header in interface.includes:
#include "${header}"
% endfor
#include "nir.h"
#include "nir_builder.h"
#include "nir_search.h"
#include "nir_search_helpers.h"
% for each in passes:
${tables(each)}${function(each)}\
% endfor
<%def name="tables(each)">\
<%
    name = each.name
    condition_tables = {
        "expression_cond": each.values.expression_conditions,
        "variable_cond": each.values.variable_conditions,
    }
%>\

/* Under each rule stand the nodes that no rule above it has. */
static const nir_search_value_union ${name}_values[] = {
% for transform in each.transforms:
   /* ${place(transform.rule) | comment}: ${rule_text(transform.rule) | comment} */
% if transform.rule in unproved:
   /* NOT PROVED: ${unproved[transform.rule] | comment} */
% endif
% for index, (kind, bit_size, fields) in transform.new_values:
   [${index}].${kind} = { .value = { nir_search_value_${kind}, ${bit_size} }\
% for field, value in fields:
, .${field} = ${value}\
% endfor
 },
% endfor
% endfor
};
% for kind, functions in condition_tables.items():
% if functions:

static const nir_search_${kind} ${name}_${kind}[] = {
% for condition in functions:
   ${condition},
% endfor
};
% endif
% endfor

/* The rules to try in a state, in order: search, replacement and condition. */
static const struct transform ${name}_transforms[] = {
% for run, offset in each.runs.items():
   /* from ${offset} */
% for transform in map(each.transforms.__getitem__, run):
   { ${transform.search}, ${transform.replace}, ${transform.condition} },
% endfor
   { 0, 0, ~0u },
% endfor
};

/* Where each state's rules start. */
static const uint16_t ${name}_transform_offsets[] = {
${numbers(each.offsets, 3)}
};

/* The automaton. The filter maps a source's state to a digit, and the digits together index the table. */
static const struct per_op_table ${name}_pass_op_table[nir_num_search_ops] = {
% for opcode, table in each.tables.items():
   [${opcode}] = {
% if table.filtered_states > 1:
      .filter = (const uint16_t[]){
${numbers(table.filter, 9)}
      },
% endif
      .num_filtered_states = ${table.filtered_states},
      .table = (const uint16_t[]){
${numbers(table.table, 9)}
      },
   },
% endfor
};

static const nir_algebraic_table ${name}_table = {
% for part in ("values", "transforms", "transform_offsets", "pass_op_table", *filter(condition_tables.get, condition_tables)):
   .${part} = ${name}_${part},
% endfor
};
</%def>\
<%def name="function(each)">\
<% signature = f"{each.name}({', '.join(['nir_shader *shader', *interface.parameters])})" %>\

bool ${signature};

bool
${signature}
{
   UNUSED const nir_shader_compiler_options *options = shader->options;
   UNUSED const shader_info *info = &shader->info;
   const bool enabled[] = {
% for condition, index in each.conditions.items():
## A line comment in the condition must not swallow the parenthesis.
      [${index}] = (${condition}${"\n      " * ("//" in condition)}),
% endfor
   };

   bool changed = false;
   nir_foreach_function_impl(impl, shader) {
      if (nir_algebraic_impl(impl, enabled, &${each.name}_table))
         changed = true;
   }
   return changed;
}
</%def>\
