<%def name="rule(entry, anchor, origin, unfolded)">\
<% notes = list(wording.notes(entry)) %>\
<details id="rule-${anchor}" class="${entry['verdict']}" data-verdict="${entry['verdict']}" data-status="${status(entry)}${' noted' if notes else ''}" data-origin="${origin}"${' open' if unfolded else ''}>
<summary><b>${entry["verdict"]}${" (accepted)" if status(entry) == "accepted" else ""}</b> <code>${entry["rule"]}</code> <span class="place"><bdi>${wording.place(entry)}</bdi></span></summary>
<div class="body">
<p class="headline">${wording.headline(entry) | n, as_prose}</p>
% if entry["counterexample"]:
${counterexample(entry["counterexample"])}\
% endif
<dl>
% for text, repaired in wording.advice(entry):
<dt>Help<dd>${text | n, as_prose}\
% if repaired:
:<pre>${repaired}</pre>
% endif
% endfor
% if status(entry) == "accepted":
<dt>Accepted<dd>${entry["accepted"] or "no reason given"}
% endif
% for note in notes:
<dt>Note<dd>${note | n, as_prose}
% endfor
% if entry["sizes"]:
<dt>Sizes<dd>${wording.sizes_by_verdict(entry)}
% endif
<dt>Checked<dd>${wording.provenance(entry)}; <a href="#rule-${anchor}">${entry["id"]}</a>
</dl>
</div>
</details>
</%def>

<%def name="counterexample(example)">\
<% traces = example["traces"] %>\
<p>Counterexample ${wording.circumstances(example)}:
% for name, value in example["inputs"].items():
<code>${name} = ${", ".join(value["decoded"])}</code>
% endfor
</p>
<div class="sides">
% for side, title in (("search", "Search"), ("replace", "Replacement")):
<figure tabindex="0"><figcaption>${title}</figcaption><ul class="tree">${tree(traces[side])}</ul></figure>
% endfor
</div>
% for found, given in zip(differing(traces["search"]), differing(traces["replace"])):
${difference(found, given)}\
% endfor
</%def>

<%def name="tree(node)">\
<% value = node["value"] %>\
<li><div class="node${' differs' if node['first_difference'] else ''}">\
% if node["first_difference"]:
<em>first difference</em>\
% endif
<b>${node["label"]}</b>\
% for lane, (bits, text) in enumerate(zip(value["bits"], value["decoded"])):
<span>${text}</span><small>${bits}</small>\
% if value["type"] == "float":
<small class="fields">\
% for field in fields(value, lane):
<i class="${field.name}" title="${field.name}">${field.hex}</i>\
% endfor
</small>\
% endif
% endfor
% if value["undefined"]:
<em>undefined: any value</em>\
% endif
</div>\
% if node["sources"]:
<ul>\
% for source in node["sources"]:
${tree(source)}\
% endfor
</ul>\
% endif
</li>\
</%def>

## Both values bit by bit, split as the search's type has it.
<%def name="difference(found, given)">\
<div class="bits"><table>
% for lane, (one, other) in enumerate(zip(found["bits"], given["bits"])):
% if one != other:
<% rows = fields(found, lane), fields({**given, "type": found["type"]}, lane) %>\
<tr><th>${f"Component {lane}" if len(found["bits"]) > 1 else "First difference"}\
% for field in rows[0]:
<th scope="col">${"" if field.name == "byte" else field.name}\
% endfor
<th>
% for title, value, own, others in (("search", found, *rows), ("replacement", given, *rows[::-1])):
<tr><th scope="row">${title}\
% for field, rival in zip(own, others):
<td class="${field.name}">\
% for digit, rival_digit in zip(field.digits, rival.digits):
% if digit == rival_digit:
${digit}\
% else:
<mark>${digit}</mark>\
% endif
% endfor
% endfor
<td>${"".join(value["decoded"][lane : lane + 1])}
% endfor
% endif
% endfor
</table></div>
</%def>
