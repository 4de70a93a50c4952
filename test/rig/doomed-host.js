// A host in a process of its own, for a test to kill. It sends one message and allows everything.
import { createApi } from '../../src/host/api.ts';
import { createHost } from '../../src/host/host.ts';
import { diskPlatform } from './platform.js';

const { message, ...options } = JSON.parse(process.argv[2]);
const host = createHost(diskPlatform(options));
host.approvals.listeners.add(({ id }) => host.approvals.answer(id, { allowed: true }));
await createApi(host).chat(message);
