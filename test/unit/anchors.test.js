import assert from 'node:assert/strict';
import { join } from 'node:path';
import fc from 'fast-check';
import { Anchors } from '../../src/reviews/anchors.ts';
import { Findings } from '../../src/reviews/findings.ts';
import { locate } from '../../src/reviews/locate.ts';
import { Ledger } from '../../src/runs/ledger.ts';
import { scratch } from '../rig/repository.js';

const folder = scratch();
let count = 0;

/** A finding on lines `line` to `endLine` of `text`, and a function that gives where it is in a later text. */
function track(text, line, endLine = line, reopened = false) {
  const findings = new Findings(
    join(folder, `${count++}.jsonl`),
    new Ledger(join(folder, 'runs.jsonl'), assert.fail),
    assert.fail,
  );
  const code = text
    .split(' ')
    .slice(line - 1, endLine)
    .join('\n');
  findings.add({ id: 'f', path: 'p', line, endLine, code, questions: [] });
  let anchors = new Anchors(findings);
  const after = (later) => {
    if (reopened) anchors = new Anchors(findings);
    anchors.update('p', later?.replaceAll(' ', '\n'));
    const finding = findings.get('f');
    return finding.outdated ? 'outdated' : `${finding.line}-${finding.endLine}`;
  };
  after(text);
  return after;
}

describe('a quote', () => {
  const lines = [
    'if (a) {',
    '',
    '  return x;',
    '}',
    'b();',
    'c();',
    'd();',
    'e();',
    'f();',
    'g();',
    'h();',
    'i();',
    '\treturn x;',
  ];
  const at = (quote, line) => locate(lines, quote, { line, endLine: line });

  it('is found whatever its spacing, and whatever line was claimed', () => {
    assert.deepEqual(at('if(a) {\r\nreturn x;', 99), { line: 1, endLine: 3 });
  });

  it('that stands twice is taken only near the line that was claimed', () => {
    assert.deepEqual([at('return x', 12)?.line, at('return x', 3)?.line, at('return x', 8)], [13, 3, undefined]);
  });

  it('that is blank or made up is nowhere', () => {
    assert.deepEqual([at(' \n', 2), at('return y;', 3), at('turn x;', 3)], [undefined, undefined, undefined]);
  });
});

describe('a finding', () => {
  it('stays on its lines through edits around and inside them', () => {
    const after = track('a b BUG1 BUG2 c', 3, 4);
    assert.deepEqual(
      [
        'x y a b BUG1 BUG2 c',
        'x b BUG1 BUG2',
        'x b BUG1 new BUG2',
        'x b edited new BUG2',
        'x b new BUG2',
        'BUG2 x',
      ].map(after),
      ['5-6', '3-4', '3-5', '3-5', '3-4', '1-1'],
    );
  });

  it('goes with its code when that is moved, deleted or brought back, and not to a twin', () => {
    const after = track('a BUG b c d e BUG f', 2);
    assert.deepEqual(
      ['a b c d e BUG f', 'z a b c d e BUG f', 'z a BUG b c d e BUG f', 'z a b c d BUG e BUG f', undefined].map(after),
      ['outdated', 'outdated', '3-3', '6-6', 'outdated'],
    );
  });

  it('is found again after a reload only among its own neighbours', () => {
    assert.equal(track('a b BUG c d', 3, 3, true)('1 2 3 4 5 a b BUG c'), '8-8');
    assert.equal(track('a b BUG c d e f g h BUG i', 3, 3, true)('a b fixed c d e f g h BUG i'), 'outdated');
  });

  it('has no place in a file that was rewritten', () => {
    assert.equal(track('a b c d BUG e f g h', 5)('1 2 3 4 5 6 7 8 9'), 'outdated');
  });

  it('is on its own line after any edits to other lines', () => {
    const edit = fc.record({ at: fc.nat(), remove: fc.boolean() });
    fc.assert(
      fc.property(fc.array(fc.array(edit, { maxLength: 4 }), { maxLength: 6 }), (batches) => {
        const lines = ['a', '}', 'BUG', '}', 'b'];
        const after = track(lines.join(' '), 3);
        for (const batch of batches) {
          for (const { at, remove } of batch) {
            const index = at % lines.length;
            if (!remove) lines.splice(index, 0, at % 2 ? '}' : `n${at}`);
            else if (lines[index] !== 'BUG') lines.splice(index, 1);
          }
          const line = lines.indexOf('BUG') + 1;
          assert.equal(after(lines.join(' ')), `${line}-${line}`);
        }
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});
