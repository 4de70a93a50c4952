import { join } from 'node:path';

const KEPT = /^(PATH|LANG|LANGUAGE|LC_\w+|TZ|TMPDIR|TEMP|TMP)$/i;
const KEPT_ON_WINDOWS = /^(PATHEXT|COMSPEC|SYSTEMROOT|SYSTEMDRIVE|WINDIR|PROGRAM(DATA|FILES.*|W6432))$/i;
const DISPLAY = /^(DISPLAY|WAYLAND_DISPLAY|XDG_RUNTIME_DIR)$/;

const inherited = (pattern) => Object.fromEntries(Object.entries(process.env).filter(([name]) => pattern.test(name)));

/** The least that programs need. It is an allow-list, so no key, proxy or git setting of the caller gets through. */
export function scrubbedEnv(home, extra) {
  const windows = process.platform === 'win32' && {
    ...inherited(KEPT_ON_WINDOWS),
    USERPROFILE: home,
    APPDATA: join(home, 'AppData', 'Roaming'),
    LOCALAPPDATA: join(home, 'AppData', 'Local'),
  };
  return { ...inherited(KEPT), ...windows, HOME: home, GIT_CONFIG_NOSYSTEM: '1', ...extra };
}

/** What a desktop program needs besides, to open a window on Linux. */
export function displayEnv() {
  const { DISPLAY: display, XAUTHORITY, HOME = '' } = process.env;
  return { ...inherited(DISPLAY), ...(display && { XAUTHORITY: XAUTHORITY ?? join(HOME, '.Xauthority') }) };
}

export const hasDisplay = () =>
  process.platform !== 'linux' || Boolean(process.env.DISPLAY || process.env.WAYLAND_DISPLAY);
