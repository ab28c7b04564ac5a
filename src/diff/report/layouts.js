// Fragment layouts as grids, coloured by the thread that holds each element.

const LARGEST_SIDE = 256;

/** The number that `digits` spell for an element: its first thread, or its register. */
function numberFor(digits, index) {
  let number = 0, weight = 1;
  for (const {axis, radix, stride} of digits) {
    if (axis >= 0) number += Math.floor(index[axis] / stride) % radix * weight;
    weight *= radix;
  }
  return number;
}

/** Shows the last two axes, at index 0 of the others. */
function layoutFigure({name, shape, threads, registers, first_thread: firstThread}) {
  const [rows, columns] = [1, 1, ...shape].slice(-2).map(extent => Math.min(extent, LARGEST_SIDE));
  const indexAt = (row, column) => shape.map((_, axis) => [column, row][shape.length - 1 - axis] ?? 0);
  const threadOf = index => firstThread + numberFor(threads, index);
  const cell = Math.max(2, Math.min(16, Math.floor(256 / Math.max(rows, columns))));
  const canvas = Object.assign(element('canvas'), {width: columns * cell, height: rows * Math.max(cell, rows > 1 ? 0 : 16)});
  const pen = canvas.getContext('2d'), height = canvas.height / rows;
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const thread = threadOf(indexAt(row, column)), lane = thread % 32;
      pen.fillStyle = `hsl(${(thread >> 5) * 137.5 + 205 + (lane >> 2) * 5} 65% ${35 + lane % 4 * 12}%)`;
      pen.fillRect(column * cell, row * height, cell - (cell > 5), height - (cell > 5));
    }
  }
  const replicas = threads.reduce((count, digit) => digit.axis < 0 ? count * digit.radix : count, 1);
  const reading = element('div', 'status', 'A hue for each warp; point at an element');
  canvas.onmousemove = ({offsetX, offsetY}) => {
    const index = indexAt(Math.floor(offsetY / height), Math.floor(offsetX / cell));
    const others = replicas > 1 ? ` and ${replicas - 1} more` : '';
    reading.textContent = `[${index.join(', ')}]: thread ${threadOf(index)}${others}, register ${numberFor(registers, index)}`;
  };
  return element('figure', '', element('figcaption', '', `${name} (${shape.join(' \u00d7 ')})`), canvas, reading);
}

/** The layouts that `stage` has and the one before it lacks, drawn when first opened. */
function newLayouts(stage, before) {
  const known = new Set(before?.fragments.map(fragment => JSON.stringify(fragment)));
  const fresh = stage.fragments.filter(fragment => !known.has(JSON.stringify(fragment)));
  if (fresh.length === 0) return '';
  const box = element('details', 'layouts', element('summary', '', `Fragment layouts (${fresh.length})`));
  box.addEventListener('toggle', () => box.append(element('div', '', ...fresh.map(layoutFigure))), {once: true});
  return box;
}
