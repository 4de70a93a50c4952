// Feishu's frames are protobuf: 1 sequence, 2 log id, 3 service, 4 method, 5 headers (1 key, 2 value), 8 payload.
const varint = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)]);

function field(number, value) {
  if (typeof value === 'number') return Buffer.from([number << 3, ...varint(value)]);
  const bytes = Buffer.from(value);
  return Buffer.concat([Buffer.from([(number << 3) | 2, ...varint(bytes.length)]), bytes]);
}

function fieldsOf(bytes) {
  const fields = [];
  let at = 0;
  const readVarint = () => (bytes[at] < 128 ? bytes[at++] : (bytes[at++] & 127) + 128 * readVarint());
  while (at < bytes.length) {
    const [tag, value] = [readVarint(), readVarint()];
    const hasLength = (tag & 7) === 2;
    fields.push([tag >> 3, hasLength ? bytes.subarray(at, at + value) : value]);
    if (hasLength) at += value;
  }
  return fields;
}

export const writeFrame = (method, headers, payload) =>
  Buffer.concat([
    ...[0, 0, 1, method].map((value, at) => field(at + 1, value)),
    ...Object.entries(headers).map(([key, value]) => field(5, Buffer.concat([field(1, key), field(2, value)]))),
    field(8, JSON.stringify(payload)),
  ]);

export function readFrame(bytes) {
  const fields = fieldsOf(bytes);
  const pairs = fields
    .filter(([number]) => number === 5)
    .map(([, pair]) => fieldsOf(pair).map(([, text]) => `${text}`));
  return { headers: Object.fromEntries(pairs), payload: `${new Map(fields).get(8)}` };
}
