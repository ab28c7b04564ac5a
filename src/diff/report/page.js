// The report's behaviour. Each .pass-section ends in its stage's data; an unchanged stage has that of the one before.

const stages = [];
let current = -1;
let split = false;
let redrawAnswer = null;

const find = (selector, root = document) => root.querySelector(selector);
const findAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const linesOf = text => text.replace(/\r?\n$/, '').split(/\r?\n/);

function button(label, onclick) {
  return Object.assign(element('button', '', label), {onclick});
}

/** A page that stops within a pass was left by a process that died there, or is there still. */
function addUnfinishedPass() {
  const last = find('main').lastElementChild;
  if (!last.matches('.begun')) return;
  const number = findAll('.pass-section').length;
  const section = element('details', 'pass-section',
      element('summary', '', element('b', '', `Pass ${number}: ${last.textContent}`), ' ',
              element('span', 'status', element('del', '', 'did not finish'))),
      element('pre', 'failure', 'The compiler stopped in this pass, or is still running it.'));
  Object.assign(section, {id: `pass-${number}`, open: true}).dataset.kind = 'failed';
  last.after(section);
}

function readStage(section) {
  const script = find('script', section);
  const stage = {...stages.at(-1), ...JSON.parse(script?.textContent ?? '{}'), section, kind: section.dataset.kind};
  stage.title = find('b', section).textContent;
  stage.lines = linesOf(stage.text);
  stage.originsOf = new Map();
  for (let n = 0; n < stage.origins.length; n += 3) {
    const [line, file, fileLine] = stage.origins.slice(n, n + 3);
    stage.originsOf.set(line - 1, [...stage.originsOf.get(line - 1) ?? [], `${file}:${fileLine}`]);
  }
  return stage;
}

/** Draws the rows that can be seen in a stage's section and are not drawn in the present view yet. */
function draw(index) {
  const stage = stages[index];
  for (const rows of findAll('.rows', stage.section)) {
    if (rows.closest('details:not([open])') || rows.drawnSplit === split) continue;
    const {before, after, marks} = rows.dataset;
    rows.replaceChildren(marks ? diffTable(stages[index - 1], stage, +before, +after, marks, split) : listing(stage));
    rows.drawnSplit = split;
  }
}

const nearScreen = new IntersectionObserver(entries => {
  for (const {target, isIntersecting} of entries) {
    target.near = isIntersecting;
    if (isIntersecting) draw(stages.findIndex(stage => stage.section === target));
  }
}, {rootMargin: '600px', scrollMargin: '600px'});

function copyButton(label, textOf) {
  return button(label, async ({target}) => {
    target.textContent = await navigator.clipboard?.writeText(textOf()).then(() => 'Copied', () => null) ?? 'Not allowed';
    setTimeout(() => target.textContent = label, 1200);
  });
}

function toolsOf(stage, before) {
  const figures = [['shared_bytes', 'shared bytes'], ['barriers', 'barriers'], ['registers', 'registers (estimate)']]
      .filter(([key]) => stage.section.id !== 'source' && (stage[key] > 0 || before?.[key] > 0))
      .map(([key, label]) => {
        const was = before && before[key] !== stage[key] ? `${before[key]} \u2192 ` : '';
        return element('span', was ? 'figure moved' : 'figure', `${label}: ${was}${stage[key]}`);
      });
  return element('div', 'tools', ...figures, element('span', 'spring'), copyButton('Copy text', () => stage.text),
                 copyButton('Copy link', () => new URL(`#${stage.section.id}`, location).href));
}

function furnish(stage, index) {
  const {section, kind} = stage, before = stages[index - 1];
  find('summary', section).after(toolsOf(stage, before), newLayouts(stage, before));
  if (kind === 'failed') section.append(element('div', 'hunk', 'The program that entered it'));
  if (kind === 'failed' || kind === 'whole') section.append(element('div', 'rows'));
  for (const place of findAll('.remark a', section)) {
    const [, path, line] = place.textContent.match(/^(.*):(\d+):\d+$/) ?? [];
    const file = stages[0].files.findIndex(known => known.path === path);
    if (file < 0) continue;
    Object.assign(place, {title: place.textContent, textContent: `line ${line}`}).dataset.origin = `${file}:${line}`;
  }
  stage.link = element('a', kind, element('span', 'name', stage.title.replace('Pass ', '')),
                       find('.status', section).cloneNode(true));
  Object.assign(stage.link, {href: `#${section.id}`, title: stage.title, onclick: () => goTo(index)});
  if (/^first bad pass/.test(find('.verdict', section)?.textContent)) {
    for (const guilty of [stage.link, section]) guilty.classList.add('guilty');
    section.open = true;
  }
  find('nav').append(stage.link);
  section.addEventListener('toggle', () => section.near && draw(index), true);
  nearScreen.observe(section);
}

function goTo(index) {
  if (!stages[index]) return;
  stages[current]?.link.classList.remove('current');
  const {section, link} = stages[current = index];
  section.open = true;
  draw(index);
  link.classList.add('current');
  link.scrollIntoView({block: 'nearest'});
  section.scrollIntoView();
  history.replaceState(null, '', `#${section.id}`);
}

/** Moves to the next or the previous stage that has something to show. */
function step(direction) {
  let index = current + direction;
  while (stages[index]?.kind === 'unchanged' && !stages[index].section.matches('.guilty')) index += direction;
  goTo(index);
}

function closeAnswer() {
  find('#answer').hidden = true;
  redrawAnswer = null;
}

/** Fills the panel above the passes with the elements that `contentOf` gives. */
function answer(title, contentOf) {
  const panel = find('#answer');
  redrawAnswer = () => panel.replaceChildren(
      element('div', 'tools', element('b', 'spring', title), button('Close', closeAnswer)), ...contentOf());
  redrawAnswer();
  panel.hidden = false;
  panel.scrollIntoView();
}

/** Lists the lines for which `wanted(stage, line)` holds, at each stage where they differ from the stage before. */
function follow(title, wanted) {
  answer(title, () => {
    let previous = '';
    const parts = stages.flatMap((stage, index) => {
      const lines = [...stage.lines.keys()].filter(line => wanted(stage, line));
      const text = lines.map(line => stage.lines[line].trim()).join('\n');
      if (text === previous || (stage.section.id === 'source' && !text)) return [];
      previous = text;
      const heading = element('a', 'hunk', `${stage.title} (${lines.length || 'no'} line${lines.length === 1 ? '' : 's'})`);
      Object.assign(heading, {href: `#${stage.section.id}`, onclick: () => goTo(index)});
      return [heading, listing(stage, lines)];
    });
    return parts.length > 0 ? parts : [element('p', 'remark', 'No line of any stage.')];
  });
}

/** Marks a line of the user's file, given as "file:line". A click within the file also shows what it became. */
function selectOrigin(origin, fromFile) {
  document.body.classList.add('with-files');
  find('aside .selected')?.classList.remove('selected');
  const row = find(`aside [data-origin="${origin}"]`);
  row?.classList.add('selected');
  row?.scrollIntoView({block: fromFile ? 'nearest' : 'center'});
  find('#lit').textContent = `main td[data-origin="${origin}"] { background: var(--lit); color: var(--text) }`;
  if (!fromFile) return;
  follow(`What line ${origin.split(':')[1]} became`, (stage, line) => stage.originsOf.get(line)?.includes(origin));
}

function addFiles() {
  const used = new Set(stages.flatMap(stage => [...stage.originsOf.values()].flat()));
  find('aside').append(element('p', 'remark', 'Click a line to see what it became. Click a line number in a diff to come back.'));
  stages[0].files.forEach(({path, text}, file) => {
    const table = listing({lines: linesOf(text), originsOf: new Map()});
    findAll('tr', table).forEach((row, line) => {
      if (used.has(`${file}:${line + 1}`)) row.dataset.origin = `${file}:${line + 1}`;
    });
    find('aside').append(element('div', 'hunk', path), table);
  });
  document.head.append(Object.assign(element('style'), {id: 'lit'}));
  document.addEventListener('click', ({target}) => {
    const source = target.closest('[data-origin]');
    if (source) selectOrigin(source.dataset.origin, source.closest('aside') !== null);
  });
}

function addComparison() {
  const [from, to] = ['From', 'To'].map(label => Object.assign(
      element('select', '', ...stages.map(stage => new Option(stage.title))), {ariaLabel: label}));
  to.selectedIndex = stages.findLastIndex(stage => stage.section.id !== 'source');
  const compare = button('Compare', () => {
    const before = stages[from.selectedIndex], after = stages[to.selectedIndex];
    const marks = matchItems(before.lines, after.lines);
    answer(`${before.title} \u2192 ${after.title}`, () => [diffTable(before, after, 0, 0, marks, split)]);
  });
  find('nav').append(element('div', 'compare', from, to, compare));
}

function toggleTheme() {
  find('#theme').textContent = document.body.classList.toggle('light') ? 'Dark' : 'Light';
}

function toggleView() {
  split = !split;
  find('#view').textContent = split ? 'Unified' : 'Side by side';
  stages.forEach((stage, index) => stage.section.near && draw(index));
  redrawAnswer?.();
}

function search(words) {
  if (!words) return closeAnswer();
  const lower = words.toLowerCase();
  follow(`Lines with \u201c${words}\u201d`, (stage, line) => stage.lines[line].toLowerCase().includes(lower));
}

function onKey(event) {
  if (event.key === 'Escape') {
    closeAnswer();
    event.target.blur();
  }
  if (event.target.matches('input, select') || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = {'j': () => step(1), 'k': () => step(-1), '/': () => find('#search').focus()}[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

document.addEventListener('DOMContentLoaded', () => {
  addUnfinishedPass();
  for (const section of findAll('.pass-section')) stages.push(readStage(section));
  stages.forEach(furnish);
  addFiles();
  addComparison();
  addOtherCompile();
  addSummary();
  const count = kind => stages.filter(stage => stage.kind === kind).length;
  find('#counts').textContent = `${stages.length - count('whole')} passes, ${count('changed')} changed` +
      (count('failed') > 0 ? `, ${count('failed')} failed` : '');
  find('#expand').onclick = () => stages.forEach(stage => stage.section.open = true);
  find('#collapse').onclick = () => stages.forEach(stage => stage.section.open = false);
  find('#show-files').onclick = () => document.body.classList.toggle('with-files');
  find('#view').onclick = toggleView;
  find('#theme').onclick = toggleTheme;
  find('#search').onchange = ({target}) => search(target.value);
  document.addEventListener('keydown', onKey);
  if (matchMedia('(prefers-color-scheme: light)').matches) toggleTheme();
  document.body.classList.toggle('with-files', innerWidth >= 1500 && stages[0].files.length > 0);
  const goToHash = () => goTo(stages.findIndex(stage => `#${stage.section.id}` === location.hash));
  addEventListener('hashchange', goToHash);
  if (location.hash) goToHash();
  else goTo(stages.findIndex(stage => stage.kind === 'failed' || stage.section.matches('.guilty')));
});
