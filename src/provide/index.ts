export { provideDependencies } from './dependencies.ts';
export { copyIncluded } from './included.ts';
export { remakeAround } from './reuse.ts';
export { runSetup } from './setup.ts';
export { findSetup } from './setup-files.ts';
