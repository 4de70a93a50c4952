import { MIN_SECRET_CHARS, REDACTED } from '../tools/environment.ts';

/** The keys and tokens that this process has been given, each as it reads inside a JSON string. */
const known = new Set<string>();

export function knowSecret(secret: string | undefined): void {
  if (secret && secret.length >= MIN_SECRET_CHARS) known.add(JSON.stringify(secret).slice(1, -1));
}

/** For whatever is about to be stored, logged or shown. It gives the very same value if that holds no secret. */
export function withoutSecrets<T>(value: T): T {
  const json = JSON.stringify(value);
  const clean = [...known].reduce((text, secret) => text.replaceAll(secret, REDACTED), json);
  return clean === json ? value : JSON.parse(clean);
}
