const { renameSync, writeFileSync } = require('node:fs');
const { reporters } = require('mocha');

/** Mocha's usual report. At the end it also writes `{ passed, failed }` to the file named by the option `counts`. */
module.exports = class extends reporters.Spec {
  constructor(runner, options) {
    super(runner, options);
    const { counts } = options.reporterOption;
    runner.once('end', () => {
      // Renamed into place, because a launcher takes the file's presence to mean that the run is over.
      writeFileSync(`${counts}.part`, JSON.stringify({ passed: runner.stats.passes, failed: runner.stats.failures }));
      renameSync(`${counts}.part`, counts);
    });
  }
};
