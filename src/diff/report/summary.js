// What the report opens on: the verdict, the costs, and the schedule beside its timeline. Also two compiles side by side.

/** The explanation and the profile of a page, each of which may be null. */
const summaryOf = page => JSON.parse(page.querySelector('#summary-data')?.textContent ?? '{}');

/** A link to the user's line. */
function lineLink(place) {
  const file = stages[0].files.findIndex(known => known.path === place?.file);
  const link = element('a', '', file < 0 ? '' : `line ${place.line} `);
  if (file >= 0) link.dataset.origin = `${file}:${place.line}`;
  return link;
}

function verdictOf() {
  const failed = stages.find(stage => stage.kind === 'failed');
  const verdicts = stages.map(stage => find('.verdict', stage.section)?.textContent).filter(Boolean);
  const bad = verdicts.find(text => /^(first bad pass|the program faults)/.test(text));
  if (failed || bad) return element('pre', 'failure', bad ?? `${failed.title} did not succeed.`);
  return element('pre', 'verdict', verdicts.at(-1) ?? 'The passes were not checked; TILELANG_PASS_DIFF_VERIFY=1 does that.');
}

function costsOf(explanation, link) {
  if (!explanation?.hardware) return [element('p', 'remark', 'Costs are not ranked.')];
  const costs = explanation.costs.map(cost => element('p', 'remark cost',
      element('b', '', `${Math.round(100 * cost.share)}% ${cost.kind} `), link(cost.place), `${cost.reason}. `,
      element('i', '', `Help: ${cost.advice}.`)));
  const launches = explanation.launches.map(launch => element('div', 'tools', element('b', '', launch.name), ...[
    `${launch.blocks} blocks of ${launch.threads}`, `${launch.shared_bytes} shared bytes`,
    `${launch.assembled ? '' : 'about '}${launch.registers} registers`, `${launch.spill_store_bytes} bytes spilled`,
    `bound by ${launch.bound}`, `about ${+launch.microseconds.toPrecision(3)} \u00b5s on ${explanation.hardware}`,
  ].map(text => element('span', 'figure', text))));
  return [...(costs.length > 0 ? costs : [element('p', 'remark', 'No line costs much.')]), ...launches,
          ...explanation.assumptions.map(text => element('p', 'remark', text))];
}

function planOf(explanation, link) {
  const plan = (explanation?.notes ?? []).filter(note => note.plan);
  return plan.length > 0 ? plan.map(note => element('p', 'remark plan', link(note.place), note.text))
                         : [element('p', 'remark', 'Nothing runs ahead, or out of its order.')];
}

function timelineOf({traceEvents, otherData}) {
  const steps = traceEvents.filter(event => event.ph === 'X');
  const end = steps.reduce((latest, step) => Math.max(latest, step.ts + step.dur), 0);
  const lanes = element('div', 'lanes');
  for (const role of traceEvents.filter(event => event.ph === 'M')) {
    const lane = element('div', 'lane');
    for (const step of steps.filter(step => step.tid === role.tid)) {
      const bar = Object.assign(lineLink(step.args.place), {
        className: step.cat, textContent: step.name, title: `${step.name}, ${step.args.cycles} cycles`});
      Object.assign(bar.style, {left: `${100 * step.ts / end}%`, width: `${100 * step.dur / end}%`});
      lane.append(bar);
    }
    lanes.append(element('div', 'role', role.args.name), lane);
  }
  const zoom = Object.assign(element('input'), {type: 'range', min: 0, max: 8, step: .25, value: 0, ariaLabel: 'Zoom'});
  zoom.oninput = () => lanes.style.width = `${100 * 2 ** zoom.value}%`;
  const legend = ['work', 'issue', 'wait'].map(kind => element('span', `figure ${kind}`, kind));
  return [element('pre', 'verdict', otherData.summary), element('div', 'tools', ...legend, 'Zoom', zoom),
          element('div', 'timeline', lanes)];
}

const column = (title, ...content) => element('div', '', element('div', 'hunk', title), ...content);

function addSummary() {
  const {explanation, profile} = summaryOf(document);
  const section = element('section', '', column('Verdict', verdictOf()));
  if (explanation) {
    section.append(column('What costs most', ...costsOf(explanation, lineLink)),
                   element('div', 'columns', column('Planned schedule', ...planOf(explanation, lineLink)),
                           ...(profile ? [column('Measured timeline', ...timelineOf(profile))] : [])));
  }
  section.id = 'summary';
  find('#answer').after(section);
  find('nav').prepend(Object.assign(element('a', '', element('span', 'name', 'Summary')), {href: '#summary'}));
}

/** Another compile, from its report or its JSON: the texts of its file and its stages, and its explanation. */
function readCompile(text) {
  if (text.trimStart().startsWith('{')) {
    const trace = JSON.parse(text);
    const passes = trace.stages.map((stage, n) => [`Pass ${n + 1}: ${stage.name}`, stage.text]);
    return {files: trace.files, explanation: trace.explanation,
            texts: new Map([['Input', trace.input.text], ...passes, ['Generated source', trace.source.text]])};
  }
  const page = new DOMParser().parseFromString(text, 'text/html');
  const data = findAll('.pass-section', page).map(section => [find('b', section).textContent, JSON.parse(find('script', section).textContent)]);
  let latest;
  return {files: data[0][1].files, explanation: summaryOf(page).explanation,
          texts: new Map(data.map(([title, stage]) => [title, latest = stage.text ?? latest]))};
}

function compareWith(name, other) {
  const textOf = files => files.map(file => file.text).join('\n');
  const pairs = [['Your file', textOf(other.files), textOf(stages[0].files)],
                 ...stages.filter(stage => other.texts.get(stage.title)).map(stage => [stage.title, other.texts.get(stage.title), stage.text])];
  const differing = pairs.filter(([, theirs, ours]) => theirs !== ours);
  const choice = Object.assign(element('select', '', ...differing.map(([title]) => new Option(title))), {ariaLabel: 'Stage'});
  const plainLink = place => place ? `line ${place.line} ` : '';
  const side = (title, explanation, link) => column(title, ...costsOf(explanation, link), ...planOf(explanation, link));
  const difference = () => {
    const [before, after] = differing[choice.selectedIndex].slice(1).map(text => ({lines: linesOf(text), originsOf: new Map()}));
    return diffTable(before, after, 0, 0, matchItems(before.lines, after.lines), split);
  };
  answer(`${name} \u2192 this compile`, () => [
    element('div', 'columns', side(name, other.explanation, plainLink), side('This compile', summaryOf(document).explanation, lineLink)),
    ...(differing.length > 0 ? [element('div', 'tools', 'They differ in', choice), difference()]
                             : [element('p', 'remark', 'The file and every stage that both have are the same.')])]);
  choice.onchange = () => redrawAnswer();
}

function addOtherCompile() {
  const picker = Object.assign(element('input'), {type: 'file', id: 'other', accept: '.html,.json', hidden: true});
  picker.onchange = async () => {
    const [file] = picker.files;
    try {
      compareWith(file.name, readCompile(await file.text()));
    } catch {
      answer(file.name, () => [element('pre', 'failure', 'This is neither a report nor a trace.')]);
    }
    picker.value = '';
  };
  find('.compare').append(button('Compare with another compile\u2026', () => picker.click()), picker);
}
