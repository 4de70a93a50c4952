import { main } from './programs.js';
import { makePackage, VSIX } from './project.js';

await main(async () => {
  await makePackage();
  console.log(`Wrote ${VSIX}`);
});
