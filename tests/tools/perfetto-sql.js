// Query a trace with Perfetto's WebAssembly engine, without a browser. Prints text columns only.
// usage: node perfetto-sql.js ENGINE_DIR TRACE "select 'slices=' || count(*) from slice" ...
// ENGINE_DIR holds engine_bundle.js and its .wasm files.
const fs = require('fs');
const v8 = require('v8');
const vm = require('vm');
const [engineDir, traceFile, ...queries] = process.argv.slice(2);
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];

function varint(n) {
  const bytes = [];
  do {
    const low = n % 128;
    n = Math.floor(n / 128);
    bytes.push(n ? low | 128 : low);
  } while (n);
  return Buffer.from(bytes);
}
const intField = (id, n) => Buffer.concat([varint(id * 8), varint(n)]);
const bytesField = (id, b) => Buffer.concat([varint(id * 8 + 2), varint(b.length), b]);

// The length-delimited fields with this id in a protobuf message.
function fields(message, id) {
  const found = [];
  let at = 0;
  const next = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = message[at++];
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  while (at < message.length) {
    const tag = next();
    const value = next();
    if (tag % 8 === 0) continue;
    if (tag >> 3 === id) found.push(message.subarray(at, at + value));
    at += value;
  }
  return found;
}

function complain(result) {
  for (const error of fields(result, 2).filter((text) => text.length)) {
    console.error(`error: ${error}`);
    process.exitCode = 1;
  }
}

// Compiling only what runs takes a fifth of the time.
v8.setFlagsFromString('--wasm-lazy-compilation --wasm-lazy-validation --no-wasm-tier-up');
v8.setFlagsFromString('--no-wasm-dynamic-tiering');

// The bundle expects to be a web worker, and refuses to run where it can see that it is not.
const wasm = (name) => fs.readFileSync(`${engineDir}/${name}`);
const self = vm.createContext({
  console, performance, setTimeout, TextDecoder, TextEncoder, Uint8Array, URL,
  WorkerGlobalScope: class {},
  location: {href: 'file:///'},
  XMLHttpRequest: class {
    open(method, name) { this.response = wasm(name); }
    send() {}
  },
});
vm.runInContext('globalThis.self = globalThis', self);
vm.runInContext(fs.readFileSync(`${engineDir}/engine_bundle.js`, 'utf8'), self);

// The engine is ready once it has nothing left to do.
process.once('beforeExit', () => {
  let replies = [];
  let sequence = 0;
  const port = {postMessage: (data) => replies.push(Buffer.from(data))};
  self.onmessage({data: port});
  const call = (method, payload = Buffer.alloc(0)) => {
    replies = [];
    const request = Buffer.concat([intField(1, sequence++), intField(2, method), payload]);
    port.onmessage({data: bytesField(1, request)});
    return fields(Buffer.concat(replies), 1);
  };

  const trace = fs.readFileSync(traceFile);
  for (let at = 0; at < trace.length; at += 1 << 24) {
    const reply = call(APPEND, bytesField(101, trace.subarray(at, at + (1 << 24))));
    for (const result of reply.flatMap((part) => fields(part, 201))) complain(result);
  }
  call(FINALIZE);
  for (const sql of queries) {
    const reply = call(QUERY, bytesField(103, bytesField(1, Buffer.from(sql))));
    for (const result of reply.flatMap((part) => fields(part, 203))) {
      complain(result);
      for (const cells of fields(result, 3).flatMap((batch) => fields(batch, 5))) {
        if (cells.length) console.log(`${cells}`.replace(/\0/g, '\n').trim());
      }
    }
  }
});
