// Reads the tables that tables.c wrote, as data.TABLE.COLUMN[row] and data.TABLE.count.
// A table with no rows has no columns.

const data = {};

function fromBase64(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);

  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

async function unpack(base64) {
  const bytes = Uint8Array.fromBase64?.(base64) ?? fromBase64(base64);
  const stream = new DecompressionStream('deflate');
  const writer = stream.writable.getWriter();

  // The reader hears of a failure too.
  writer
    .write(bytes)
    .then(() => writer.close())
    .catch(() => {});
  return new Uint8Array(await new Response(stream.readable).arrayBuffer());
}

function decodeNumbers(bytes, count) {
  const numbers = new Float64Array(count);

  for (let i = 0, at = 0; i < count; i++) {
    let value = 0;

    for (let scale = 1, more = true; more; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      more = bytes[at++] > 127;
    }
    numbers[i] = value;
  }
  return numbers;
}

function decodeTexts(bytes, count) {
  return new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes).split('\0', count);
}

async function loadData() {
  for (const node of document.querySelectorAll('[data-table]')) {
    const table = (data[node.dataset.table] = { count: Number(node.dataset.rows) });

    await Promise.all(
      [...node.children].map(async column => {
        const decode = column.dataset.type === 'numbers' ? decodeNumbers : decodeTexts;

        table[column.dataset.column] = decode(await unpack(column.textContent), table.count);
      }),
    );
  }
  if (!data.page) throw new Error('the file is cut short');
}

const rowsOf = table => Array.from({ length: table.count }, (unused, row) => row);

// The first index from `low` up to `high` whose value is at least `value`, or `high`.
function lowerBound(values, value, low, high) {
  while (low < high) {
    const middle = (low + high) >>> 1;

    if (values[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
