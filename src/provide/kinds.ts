import { existsSync } from 'node:fs';
import { join } from 'node:path';

export const isVenv = (folder: string): boolean => existsSync(join(folder, 'pyvenv.cfg'));

export const isInNodeModules = (path: string): boolean => /(^|\/)node_modules(\/|$)/.test(path);
