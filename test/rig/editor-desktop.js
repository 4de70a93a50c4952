// A process of its own, because test-electron hands the editor all of `process.env`, and xvfb-run needs a command.
import { runTests } from '@vscode/test-electron';

await runTests(JSON.parse(process.argv[2]));
