import { displayEnv, scrubbedEnv } from '../test/rig/environment.js';
import { makeRepository, scratch } from '../test/rig/repository.js';
import { launch } from './launch.js';
import { QUIET_SETTINGS, writeSettings } from './profile.js';
import { main } from './programs.js';
import { makePackage } from './project.js';

const LABEL = 'Offshoot demo: scripted replies, no real model';

await main(async () => {
  await makePackage();
  const { DUMMY_KEY, startStandIn } = await import('../test/stand-in/index.js');
  const { FILES, PROMPT, script } = await import('../test/demo/scenario.js');
  const api = await startStandIn({ script });
  const profile = scratch();
  writeSettings(profile, { ...QUIET_SETTINGS, 'offshoot.baseUrl': api.url, 'window.title': LABEL });
  await launch({
    folder: makeRepository(FILES),
    profile,
    env: scrubbedEnv(scratch(), { ...displayEnv(), ANTHROPIC_API_KEY: DUMMY_KEY }),
    isolated: true,
    notice: `\n${LABEL}.\nOpen the Offshoot view in the activity bar and type:\n\n  ${PROMPT}`,
  });
  await api.close();
});
