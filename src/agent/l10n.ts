let bundle: Record<string, string> = {};

/** Takes the editor's `l10n.bundle`, for code that cannot import `vscode`. */
export function useTranslations(given: Record<string, unknown> | undefined): void {
  bundle = (given ?? {}) as Record<string, string>;
}

/** Words for the user, in their language. `message` must be a literal, with `{0}` and so on for the arguments. */
export function t(message: string, ...args: (string | number)[]): string {
  const text = Object.hasOwn(bundle, message) ? bundle[message] : message;
  return (text ?? message).replace(/{(\d+)}/g, (whole, at) => String(args[at] ?? whole));
}
