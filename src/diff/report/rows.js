// Lines of code as table rows: matching, syntax colours and word highlights. Text enters the page only as text nodes.
'use strict';

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const LARGEST_TABLE = 25e6;

/** A mark for each step that turns `a` into `b`: ' ' keeps an item, '-' drops one and '+' adds one. */
function matchItems(a, b) {
  let head = 0, tail = 0;
  const shorter = Math.min(a.length, b.length);
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const n = a.length - head - tail, m = b.length - head - tail;
  let marks = '', i = 0, j = 0;
  if (n * m <= LARGEST_TABLE) {
    const common = Array.from({length: n + 1}, () => new Uint16Array(m + 1));
    const equal = (x, y) => a[head + x] === b[head + y];
    for (let x = n - 1; x >= 0; x--) {
      for (let y = m - 1; y >= 0; y--) {
        common[x][y] = equal(x, y) ? common[x + 1][y + 1] + 1 : Math.max(common[x + 1][y], common[x][y + 1]);
      }
    }
    while (i < n && j < m) {
      const mark = equal(i, j) ? ' ' : common[i + 1][j] >= common[i][j + 1] ? '-' : '+';
      marks += mark;
      if (mark !== '+') i++;
      if (mark !== '-') j++;
    }
  }
  return ' '.repeat(head) + marks + '-'.repeat(n - i) + '+'.repeat(m - j) + ' '.repeat(tail);
}

const KEYWORDS = new Set(`and as assert break class const continue def define do elif else extern False false for from if
  import in include inline not None or return static struct template True true void volatile while with`.split(/\s+/));

function tokensOf(text) {
  return text.match(/"(?:\\.|[^"\\])*"|# .*|^\s*\/\/.*|\bT\.\w+|\d[\w.]*|\w+|\s+|[^]/gu) ?? [];
}

function syntaxOf(token) {
  if (/^(# |\s*\/\/)/.test(token)) return 'comment';
  if (token.startsWith('"')) return 'string';
  if (token.startsWith('T.')) return 'builtin';
  if (/^\d/.test(token)) return 'number';
  return KEYWORDS.has(token) ? 'keyword' : '';
}

/** `changed` has a flag for each token to highlight. */
function codeCell(text, kind, changed = []) {
  const cell = element('td', `code ${kind}`);
  cell.style.setProperty('--hang', `${text.search(/[^ ]|$/) + 2}ch`);
  tokensOf(text).forEach((token, n) => {
    const className = `${syntaxOf(token)}${changed[n] ? ' word' : ''}`;
    cell.append(className ? element('span', className, token) : token);
  });
  return cell;
}

/** The flags of the changed tokens of each line; none if the lines have little in common. */
function changedWords(before, after) {
  const a = tokensOf(before), b = tokensOf(after);
  if (a.length * b.length > 250000) return [];
  const marks = [...matchItems(a, b)];
  if (marks.filter(mark => mark === ' ').length < 0.5 * Math.max(a.length, b.length)) return [];
  return ['+', '-'].map(other => marks.filter(mark => mark !== other).map(mark => mark !== ' '));
}

/** The number of a stage's line, counted from 0 here. It leads back to the user's file. */
function numberCell(stage, line, kind) {
  const cell = element('td', `num ${kind}`, line === undefined ? '' : line + 1);
  const origin = stage.originsOf.get(line)?.[0];
  if (origin) {
    cell.dataset.origin = origin;
    cell.title = `From line ${origin.split(':')[1]} of your file`;
  }
  return cell;
}

function listing(stage, lines = [...stage.lines.keys()]) {
  const table = element('table');
  for (const line of lines) table.append(element('tr', '', numberCell(stage, line, ''), codeCell(stage.lines[line], '')));
  return table;
}

/** The rows for `marks`, which start at line `i` of the stage `before` and line `j` of `after`. */
function diffTable(before, after, i, j, marks, split) {
  const table = element('table', split ? 'split' : '');
  const row = (...cells) => table.append(element('tr', '', ...cells));
  const blank = () => element('td', 'num'), gap = () => [element('td', 'num gap'), element('td', 'code gap')];
  for (const run of marks.match(/ |[-+]+/g) ?? []) {
    if (run === ' ') {
      const left = split ? [codeCell(before.lines[i], '')] : [];
      row(numberCell(before, i++, ''), ...left, numberCell(after, j, ''), codeCell(after.lines[j++], ''));
      continue;
    }
    const removed = run.replaceAll('+', '').length, added = run.length - removed;
    const olds = [], news = [];
    for (let n = 0; n < Math.max(removed, added); n++) {
      const words = n < removed && n < added ? changedWords(before.lines[i], after.lines[j]) : [];
      if (n < removed) olds.push([numberCell(before, i, 'del'), codeCell(before.lines[i++], 'del', words[0])]);
      if (n < added) news.push([numberCell(after, j, 'add'), codeCell(after.lines[j++], 'add', words[1])]);
      if (split) row(...(olds[n] ?? gap()), ...(news[n] ?? gap()));
    }
    if (split) continue;
    for (const [number, code] of olds) row(number, blank(), code);
    for (const [number, code] of news) row(blank(), number, code);
  }
  return table;
}
