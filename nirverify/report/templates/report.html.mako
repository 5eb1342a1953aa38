<%namespace file="rule.html.mako" import="rule"/>\
<%
    total = len(report["rules"])
    fatal = any(map(wording.remark_fails, report["remarks"]))
    failed = fatal or any(status(entry) == "failing" for entry in report["rules"])
    origins = {name: number for number, name in enumerate(dict.fromkeys(map(wording.origin, report["rules"])))}
%>\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>nirverify: ${wording.outcome(report)}</title>
<style>${style | n}</style>
</head>
<body>
<header>
  <h1>nirverify <span class="${'wrong' if failed else 'proved'}">${wording.outcome(report)}</span></h1>
  <button id="theme" type="button">Light / dark</button>
</header>
<main>
<fieldset id="funnel">
  <legend>${wording.counted(total, "rule")}, from the worst verdict to proved. Tick verdicts to see only those.</legend>
% for stage in wording.funnel(report):
  <label class="${stage.verdict}${'' if stage.rules else ' none'}">
    <input type="checkbox" value="${stage.verdict}"${'' if stage.rules else ' disabled'}>
    <b>${stage.verdict}</b>
    <span class="count">${f"{stage.rules:,}"}</span>
    <svg aria-hidden="true">
      <rect class="left" width="${100 * stage.left / (total or 1)}%" height="100%"/>
      <rect x="${100 * stage.left / (total or 1)}%" width="${max(100 * stage.rules / total, 0.3) if stage.rules else 0}%" height="100%"/>
    </svg>
    <span class="meaning">${wording.MEANINGS[stage.verdict] | n, as_prose}${f" ({stage.accepted:,} accepted)" if stage.accepted else ""}</span>
  </label>
% endfor
</fieldset>
% if report["remarks"]:
<details id="remarks"${" open" * fatal}>
  <summary>${wording.counted(len(report["remarks"]), "remark")}</summary>
  <ul>
% for remark in report["remarks"]:
    <li><code>${wording.place(remark)}</code> <b>${remark["kind"]}</b> ${remark["message"]}${"" if remark["accepted"] is None else f" (accepted: {remark['accepted']})"}</li>
% endfor
  </ul>
</details>
% endif
<div id="filters" role="search">
  <input id="search" type="search" aria-label="Search" placeholder="Search by opcode, condition, file:line or id">
  <select id="status" aria-label="Status">
    <option value="">Any status</option>
    <option value="failing">Failing</option>
    <option value="accepted">Accepted</option>
    <option value="passing">Passing</option>
    <option value="noted">With notes</option>
  </select>
  <select id="origin" aria-label="File and pass">
    <option value="">Every file and pass</option>
% for name, number in origins.items():
    <option value="${number}">${name}</option>
% endfor
  </select>
  <output id="shown">${wording.counted(total, "rule")}</output>
  <span class="keys"><kbd>/</kbd> search <kbd>j</kbd> <kbd>k</kbd> move <kbd>Enter</kbd> open <kbd>Esc</kbd> clear</span>
</div>
<div id="rules">
% for entry, anchor in rules:
${rule(entry, anchor, origins[wording.origin(entry)], loop.first and failed)}\
% endfor
</div>
<button id="more" type="button" hidden>Show more</button>
</main>
<script>${script | n}</script>
</body>
</html>
